#include "chunks/manifest.h"

#include <algorithm>

#include "base/text.h"
#include "net/sha256.h"
#include "wire/blobs.h"
#include "wire/build.h"

namespace fleet::chunks {

namespace {

constexpr std::string_view kMagic = "fleet-build 1\n";
constexpr size_t kNumberBytes = 4;
constexpr size_t kChunkBytes = sizeof(Hash) + (4 * kNumberBytes);  // With its place.

void put_number(std::string& out, size_t number) {
  for (size_t byte = 0; byte < kNumberBytes; ++byte) out += static_cast<char>(number >> (8 * byte));
}

void put_text(std::string& out, std::string_view text) {
  put_number(out, text.size());
  out += text;
}

std::string encode_content(const Manifest& manifest) {
  size_t whole = kMagic.size() + kNumberBytes;
  for (const Entry& entry : manifest.entries) {
    whole += (3 * kNumberBytes) + entry.path.size() + entry.target.size() + (entry.chunks.size() * kChunkBytes);
  }
  std::string out(kMagic);
  out.reserve(whole);
  put_number(out, manifest.entries.size());
  for (const Entry& entry : manifest.entries) {
    put_number(out, static_cast<size_t>(entry.kind));
    put_text(out, entry.path);
    if (entry.kind == Entry::Kind::link) put_text(out, entry.target);
    if (entry.has_content()) put_number(out, entry.chunks.size());
    for (const Chunk& chunk : entry.chunks) {
      out.append(chunk.hash.begin(), chunk.hash.end());
      put_number(out, chunk.size);
    }
  }
  return out;
}

// After the first thing that is wrong it gives only zeros, so that its caller runs straight through.
class ManifestReader {
 public:
  explicit ManifestReader(std::string_view bytes) : rest_(bytes) {}

  bool is_sound() const { return is_sound_; }
  size_t left() const { return rest_.size(); }

  void require(bool condition) { is_sound_ = is_sound_ && condition; }

  std::string_view take(size_t count) {
    require(count <= rest_.size());
    const std::string_view taken = rest_.substr(0, is_sound_ ? count : 0);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  uint32_t number(size_t least, size_t most) {
    uint32_t value = 0;
    int shift = 0;
    for (const unsigned char byte : take(kNumberBytes)) value |= uint32_t{byte} << std::exchange(shift, shift + 8);
    require(least <= value && value <= most);
    return is_sound_ ? value : 0;
  }

  std::string path() {
    const std::string_view text = take(number(1, Manifest::kMaxPathBytes));
    require(text.find('\0') == std::string_view::npos);
    return std::string(text);
  }

 private:
  std::string_view rest_;
  bool is_sound_ = true;
};

Entry read_entry(ManifestReader& in) {
  Entry entry{.kind = static_cast<Entry::Kind>(in.number(0, static_cast<size_t>(Entry::Kind::link))),
              .path = in.path()};
  if (entry.kind == Entry::Kind::link) entry.target = in.path();
  if (entry.has_content()) entry.chunks.resize(in.number(0, in.left() / kChunkBytes));
  for (Chunk& chunk : entry.chunks) {
    std::ranges::copy(in.take(sizeof(Hash)), chunk.hash.begin());
    chunk.size = in.number(1, kMaxChunkBytes);
  }
  return entry;
}

bool can_follow(const std::vector<Entry>& earlier, std::string_view path) {
  const size_t slash = path.rfind('/');
  const std::string_view name = path.substr(slash + 1);
  if (name.empty() || name == "." || name == ".." || std::ranges::count(path, '/') >= Manifest::kMaxDepth) return false;
  if (!earlier.empty() && path <= earlier.back().path) return false;
  if (slash == std::string_view::npos) return true;
  const auto parent = std::ranges::lower_bound(earlier, path.substr(0, slash), {}, &Entry::path);
  return parent != earlier.end() && parent->path == path.substr(0, slash) && parent->kind == Entry::Kind::folder;
}

}  // namespace

int64_t Entry::size() const {
  int64_t sum = 0;
  for (const Chunk& chunk : chunks) sum += chunk.size;
  return sum;
}

int64_t Manifest::size() const {
  int64_t sum = 0;
  for (const Entry& entry : entries) sum += entry.size();
  return sum;
}

std::string Manifest::id() const { return net::sha256_hex(encode_content(*this)); }

std::string encode(const Manifest& manifest) {
  std::string out = encode_content(manifest);
  for (const Entry& entry : manifest.entries) {
    for (const Chunk& chunk : entry.chunks) {
      for (const uint32_t number : {chunk.place.pack, chunk.place.offset, chunk.place.size}) put_number(out, number);
    }
  }
  return out;
}

Result<Manifest> read_manifest(std::string_view bytes) {
  ManifestReader in(bytes);
  if (in.take(kMagic.size()) != kMagic) return Error{"its manifest is not in format 1"};
  Manifest manifest;
  for (uint32_t left = in.number(1, wire::kMaxBuildEntries); left > 0 && in.is_sound(); --left) {
    Entry entry = read_entry(in);
    in.require(can_follow(manifest.entries, entry.path));
    manifest.entries.push_back(std::move(entry));
  }
  for (Entry& entry : manifest.entries) {
    for (Chunk& chunk : entry.chunks) {
      Place& place = chunk.place;
      place.pack = in.number(0, wire::kMaxBlobsInABuild - 1);
      place.offset = in.number(0, wire::kMaxBlobBytes);
      place.size = in.number(1, wire::kMaxBlobBytes - place.offset);
    }
  }
  if (!in.is_sound() || in.left() > 0 || manifest.size() > wire::kMaxBuildBytes) {
    return Error{"its manifest is malformed"};
  }
  return manifest;
}

}  // namespace fleet::chunks
