#pragma once

#include "service/files/catalog.h"
#include "service/files/storage_thread.h"

namespace fleet::files {

// Takes in builds. Any instance can take any step of a push, and each step may be repeated.
class Pushes {
 public:
  struct Begun {
    std::string id;
    int64_t generation = 0;
    Storage::Listing blobs;
  };

  template <typename T = std::monostate>
  using Done = std::function<void(const Result<T>&)>;

  Pushes(service::Context& context, Catalog& catalog, const Storage::Open& storage)
      : context_(context), catalog_(catalog), thread_(context.scheduler, storage) {}

  void begin(const std::string& app, const Done<Begun>& done);
  // Gives the request with which the pusher puts that blob in the bucket, or null if it is to write() it.
  void announce(const std::string& app, const std::string& push, const std::string& sha256, size_t size,
                const Done<Json>& done);
  // `bytes` must last until `done`.
  void write(const std::string& app, const std::string& push, const std::string& sha256, std::string_view bytes,
             const Done<>& done);
  void finish(const std::string& app, const std::string& push, const std::string& id, const PushedBuild& build,
              const Done<>& done);
  void give_up(const std::string& app, const std::string& push, const Done<>& done);

 private:
  void admit(const std::string& app, const std::string& push, size_t size, const Catalog::Done& done);
  void record(const std::string& app, const std::string& push, const std::string& id, const PushedBuild& build,
              const Done<>& done);

  service::Context& context_;
  Catalog& catalog_;
  StorageThread thread_;
};

}  // namespace fleet::files
