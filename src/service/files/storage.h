#pragma once

#include <map>
#include <memory>

#include "base/json.h"

namespace fleet::files {

// Where blobs lie: a folder, or a bucket. Every call blocks, and each thread needs its own. An error's code is
// `blob_missing`, `files_full`, `files_unavailable` if it may pass by itself, or `no_files`.
class Storage {
 public:
  using Listing = std::map<std::string, int64_t>;  // Sizes, by name.
  using Open = std::function<std::unique_ptr<Storage>()>;

  virtual ~Storage() = default;

  virtual Result<Listing> list(const std::string& folder) = 0;
  virtual Result<size_t> size_of(const std::string& path) = 0;
  virtual Result<std::string> read(const std::string& path, size_t offset, size_t size) = 0;  // Or to its end.
  virtual Result<> write(const std::string& path, std::string_view bytes) = 0;  // Whole and lasting, or not at all.
  virtual Result<> remove(const std::string& path) = 0;

  // These two let bytes go past Discovery. They give nothing where they cannot.
  virtual Result<std::string> url_to_read(const std::string& /*path*/) { return std::string(); }
  virtual Result<Json> request_to_write(const std::string& /*path*/, const std::string& /*sha256*/, size_t /*size*/) {
    return Json();
  }
};

inline int64_t bytes_in(const Storage::Listing& listing) {
  int64_t sum = 0;
  for (const auto& [name, size] : listing) sum += size;
  return sum;
}

Storage::Open folder_storage(const std::string& path);
Result<Storage::Open> bucket_storage(const std::string& url);

}  // namespace fleet::files
