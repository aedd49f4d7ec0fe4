#pragma once

#include <functional>
#include <memory>

#include "chunks/manifest.h"
#include "wire/blobs.h"

namespace fleet::chunks {

// Of a refusal's HTTP status: whether trying again may help, and its words, such as "403 AccessDenied". Of a bucket's
// answer only the code is given, since its message may repeat a key.
bool may_pass(long status);
std::string describe_status(long status, std::string_view body);

// Discovery's store of files, as fleetctl and fleet-fetch reach it. Its calls block, and try again for a minute
// whatever may pass by itself. Each thread needs its own.
class FilesClient {
 public:
  struct Settings {
    std::string url;  // Discovery's.
    std::string token;
    std::string ca_file;
    std::string program;
    std::function<void(int64_t bytes)> moved = [](int64_t) {};  // Of a blob, either way. It may sleep.
    std::function<void(const Error&)> tries_again = [](const Error&) {};
  };

  explicit FilesClient(const Settings& settings);

  // A path is under /v1/files.
  Result<Json> call(const std::string& method, const std::string& path, const Json& body = {});
  Result<> put(const std::string& path, std::string_view bytes);
  Result<> put_to_bucket(const Json& upload, std::string_view bytes);  // As Discovery has signed it.

  Result<std::string> read_range(const std::string& blob, size_t offset, size_t size);  // For the caller to check.
  Result<wire::BuildIndex> read_index(const std::string& blob);
  Result<Manifest> read_manifest(const std::string& id, const wire::BuildIndex& index);
  // Has Discovery look at a blob that gave wrong bytes, and answers what to say of it.
  Error report_damage(const std::string& blob);

 private:
  struct Request;

  Request to_discovery(const std::string& method, const std::string& path) const;
  Result<std::string> read_blob(const std::string& blob);
  Result<std::string> send(const Request& request);
  Result<std::string> send_once(const Request& request);

  const Settings& settings_;
  const std::unique_ptr<void, void (*)(void*)> curl_;  // Kept, with its connections.
};

// Does jobs 0 to count - 1 on a few threads. It begins no more after an error, and gives the first.
Result<> in_parallel(const FilesClient::Settings& settings, size_t count,
                     const std::function<Result<>(FilesClient&, size_t job)>& work);

}  // namespace fleet::chunks
