#pragma once

#include "base/field.h"

namespace fleet::wire {

inline constexpr int64_t kMaxBuildBytes = int64_t{200} << 30;  // As it travels, and unpacked.
inline constexpr int64_t kMaxBuildEntries = 1'000'000;

// Where a game's files come from.
struct Build {
  enum class Kind : uint8_t {
    none,     // The command is one that the machine has.
    path,     // A folder on the node.
    archive,  // At a URL.
    folder,   // One that was pushed to Discovery.
    image,    // In a registry.
  };
  static constexpr std::array<std::string_view, 5> kKinds = {"none", "path", "archive", "folder", "image"};

  std::string url;
  std::string sha256;  // What it is known by: an archive's hash, a pushed folder's id, or an image's digest.
  std::string path;
  bool shared = false;  // Servers run in it, instead of each in a copy.
  std::string image;    // With its tag, and without its digest.

  Kind kind() const;
  bool exists() const { return kind() != Kind::none; }
  bool is_fetched() const { return kind() >= Kind::archive; }
  bool is_unpinned() const { return !image.empty() && sha256.empty(); }  // Only in a file, and never in a revision.
  std::string image_with_digest() const;
  bool operator==(const Build&) const = default;
};

Build read_build(const Field& field);
Json to_json(const Build& build);

std::string read_argument(const Field& field, size_t min_length);  // Text that can be given to a program.

}  // namespace fleet::wire
