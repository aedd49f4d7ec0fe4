#pragma once

#include <array>

#include "base/result.h"

// Files are cut where their content says, and not every so many bytes. So bytes that are inserted into a large file
// change only the chunks around them.
namespace fleet::chunks {

inline constexpr size_t kMinChunkBytes = 16 << 10;  // But for a file's last. The mean is 48 KiB.
inline constexpr size_t kMaxChunkBytes = 256 << 10;

using Hash = std::array<unsigned char, 32>;
Hash hash_of(std::string_view bytes);

// The length of the first chunk. `bytes` must reach to kMaxChunkBytes, or to the end of the file.
size_t cut(std::string_view bytes);

// As one zstd frame.
void compress_onto(std::string& out, std::string_view bytes);
std::optional<std::string> decompress(std::string_view frame, size_t max_bytes);

// Where a chunk's frame lies.
struct Place {
  uint32_t pack = 0;  // In its build's list.
  uint32_t offset = 0;
  uint32_t size = 0;  // 0 while it has no place.

  auto operator<=>(const Place&) const = default;
};

struct Chunk {
  Hash hash{};
  uint32_t size = 0;
  Place place;

  bool is(std::string_view bytes) const { return bytes.size() == size && hash_of(bytes) == hash; }
  std::optional<std::string> read_at(int file, int64_t offset) const;  // Only if it is there, unchanged.
  std::optional<std::string> unpack(std::string_view frame) const;     // The same.
  bool operator==(const Chunk&) const = default;
};

}  // namespace fleet::chunks
