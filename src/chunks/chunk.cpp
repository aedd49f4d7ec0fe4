#include "chunks/chunk.h"

#include <unistd.h>
#include <zstd.h>
#include <algorithm>
#include <memory>

#include "base/ids.h"
#include "net/sha256.h"

namespace fleet::chunks {

namespace {

// A build's id depends on where its files are cut, so these numbers never change.
const std::array<uint64_t, 256> kGear = [] {
  std::array<uint64_t, 256> table{};
  Random random(1);
  std::ranges::generate(table, [&] { return random.next(); });
  return table;
}();

}  // namespace

Hash hash_of(std::string_view bytes) {
  Hash hash{};
  std::ranges::copy(net::sha256(bytes), hash.begin());
  return hash;
}

// A gear hash: its top bits depend on the last 64 bytes alone, and are all zero once in 32 KiB.
size_t cut(std::string_view bytes) {
  constexpr uint64_t kBoundary = uint64_t{1} << (64 - 15);
  const size_t end = std::min(bytes.size(), kMaxChunkBytes);
  uint64_t rolling = 0;
  for (size_t at = kMinChunkBytes - 64; at < end; ++at) {
    rolling = (rolling << 1) + kGear[static_cast<unsigned char>(bytes[at])];
    if (rolling < kBoundary && at >= kMinChunkBytes) return at + 1;
  }
  return end;
}

void compress_onto(std::string& out, std::string_view bytes) {
  thread_local const std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  const size_t before = out.size();
  const size_t most = ZSTD_compressBound(bytes.size());
  out.resize(before + most);
  out.resize(before + ZSTD_compressCCtx(context.get(), out.data() + before, most, bytes.data(), bytes.size(),
                                        ZSTD_CLEVEL_DEFAULT));
}

std::optional<std::string> decompress(std::string_view frame, size_t max_bytes) {
  thread_local const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  const uint64_t size = ZSTD_getFrameContentSize(frame.data(), frame.size());  // Its errors are the largest numbers.
  if (size > max_bytes) return std::nullopt;
  std::string bytes(size, '\0');
  if (ZSTD_decompressDCtx(context.get(), bytes.data(), size, frame.data(), frame.size()) != size) return std::nullopt;
  return bytes;
}

std::optional<std::string> Chunk::read_at(int file, int64_t offset) const {
  std::string bytes(size, '\0');
  if (pread(file, bytes.data(), size, offset) != std::ssize(bytes) || !is(bytes)) return std::nullopt;
  return bytes;
}

std::optional<std::string> Chunk::unpack(std::string_view frame) const {
  std::optional<std::string> bytes = decompress(frame, size);
  if (bytes && !is(*bytes)) bytes.reset();
  return bytes;
}

}  // namespace fleet::chunks
