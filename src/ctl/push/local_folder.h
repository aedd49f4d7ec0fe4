#pragma once

#include <functional>

#include "chunks/manifest.h"

namespace fleet::ctl {

// A folder that is to be pushed, as it was when it was read.
class LocalFolder {
 public:
  using OnProgress = std::function<void(int64_t bytes, int64_t total)>;

  // Cuts and hashes every file, but for the one at `left_out`, if that is in it.
  static Result<LocalFolder> read(const std::string& path, const std::string& left_out, const OnProgress& on_progress);

  Result<std::string> read_again(const chunks::Entry& entry, int64_t offset, const chunks::Chunk& chunk) const;
  // A build that is still being written would be pushed as a mix of two.
  Result<> check_unchanged() const;

  chunks::Manifest manifest;
  std::vector<std::string> warnings;

 private:
  // What a file cannot change without.
  struct Stamp {
    int64_t size = 0;
    int64_t modified_ns = 0;
    int64_t changed_ns = 0;
    bool operator==(const Stamp&) const = default;
  };
  using Found = std::vector<std::pair<chunks::Entry, Stamp>>;

  Result<Found> list() const;
  Result<> list_into(const std::string& prefix, Found& found) const;
  Result<> cut_file(chunks::Entry& entry, int64_t size, const std::function<void(int64_t)>& count) const;
  Error changed(const std::string& name) const;

  std::string path_;
  std::string left_out_;       // Relative to that.
  std::vector<Stamp> stamps_;  // One for each entry.
};

}  // namespace fleet::ctl
