#pragma once

#include "artifacts/uploader.h"
#include "node/ankor/core/demo_retry_policy.h"
#include "node/ankor/uploads/demo_store.h"
#include "node/builds/trash.h"
#include "node/core/config.h"
#include "wire/requests.h"

namespace fleet::node::ankor {

// Lists, uploads and deletes the demos of a DemoStore, on a thread of its own. Call it from the main loop, where its
// frames and callbacks arrive too.
class Demos {
 public:
  static constexpr Millis kLookPeriod = 1s;
  static constexpr Millis kTimeout = 2min;

  using Report = std::function<void(const Json& frame)>;

  Demos(io::Loop& main, Trash& trash, const std::string& state_dir, const std::set<wire::LaunchId>& live,
        Report report);
  ~Demos() { worker_.stop(); }

  void upload_to(const std::optional<DemoUpload>& target, const net::TlsContext& tls);
  void set_games_running(bool running);
  void ended(const wire::LaunchId& id);
  void remove(const std::string& slot, const std::string& file, std::function<void(const wire::Reply&)> done);

 private:
  using Demo = DemoStore::Demo;

  void on_worker(Task task);
  void look();
  void report(std::string_view type, const Demo& demo, const Json& fields);
  void announce(const Demo& demo);
  void announce_all();
  void upload_next();
  void report_progress(const Demo& demo, uint64_t bytes_before);
  void uploaded(const std::string& key, const Result<int>& status);
  Result<> remove(const std::string& key);

  io::Loop& main_;
  const Report report_;
  std::atomic<bool> games_run_ = false;

  io::Worker worker_;  // All below belongs to it.
  std::optional<DemoUpload> target_;
  std::optional<artifacts::Uploader> uploader_;
  DemoRetryPolicy retry_policy_;
  std::string uploading_;
  std::optional<DemoStore> store_;  // Unless its spool cannot be opened.
  Timer looking_{worker_.loop()};
  Timer retry_{worker_.loop()};
  Timer progress_{worker_.loop()};
};

}  // namespace fleet::node::ankor
