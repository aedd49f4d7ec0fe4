#pragma once

#include "service/files/catalog.h"
#include "service/files/storage_thread.h"

namespace fleet::files {

// Takes in builds. Any instance can take any step of a push, and each step may be repeated.
class Pushes {
 public:
  static constexpr size_t kMaxBuildsToBorrowFrom = 20;

  // What a push may use.
  struct Begun {
    std::string id;
    int64_t generation = 0;
    std::vector<NamedBuild> builds;  // The same one if it is there, and then those that were last used.
    Json blobs;                      // The sizes of those of their blobs that are stored, and of this generation's.
    int64_t stored_bytes = 0;
  };

  template <typename T = std::monostate>
  using Done = std::function<void(const Result<T>&)>;

  Pushes(service::Context& context, Catalog& catalog, const Storage::Open& storage)
      : context_(context), catalog_(catalog), writes_(context.scheduler, storage), lists_(context.scheduler, storage) {}

  void begin(const std::string& app, const std::string& build, const Done<Begun>& done);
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
  StorageThread writes_;
  StorageThread lists_;  // A large bucket takes a minute.
};

}  // namespace fleet::files
