#pragma once

#include <memory>

#include "base/json.h"

namespace fleet::files {

// Where blobs lie: a folder, or a bucket. Every call blocks, and each thread needs its own. An error's code is
// `blob_missing`, `files_full`, `files_unavailable` if it may pass by itself, or `no_files`.
class Storage {
 public:
  using Open = std::function<std::unique_ptr<Storage>()>;

  struct Listed {
    std::string name;
    int64_t size = 0;
    Time written_at;  // By the wall clock.
  };
  using Visit = std::function<void(const Listed&)>;

  // Where a caller gets a blob: at a bucket's URL, or else from read().
  struct Source {
    std::string url;
    size_t size = 0;
  };

  virtual ~Storage() = default;

  virtual Result<> list(const std::string& folder, const std::string& name_prefix, const Visit& visit) = 0;
  virtual Result<Source> find(const std::string& path) = 0;
  virtual Result<std::string> read(const std::string& path, size_t offset, size_t size) = 0;  // Or to its end.
  virtual Result<> remove(const std::string& path) = 0;

  // The request with which a caller puts a blob in a bucket, or null if it must go through write().
  virtual Result<Json> request_to_write(const std::string& path, const std::string& sha256, size_t size) = 0;
  virtual Result<> write(const std::string& path, std::string_view bytes) = 0;  // Whole and lasting, or not at all.
};

Storage::Open folder_storage(const std::string& path);
Result<Storage::Open> bucket_storage(const std::string& url);

}  // namespace fleet::files
