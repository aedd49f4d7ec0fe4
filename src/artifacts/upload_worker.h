#pragma once

#include <atomic>
#include <deque>
#include <set>

#include "artifacts/bucket_upload.h"
#include "base/backoff.h"
#include "config/config.h"
#include "io/worker.h"
#include "wire/matches.h"

namespace fleet::artifacts {

// Moves match files to the spool and uploads them, oldest first, on a thread of its own. Call it from the main loop,
// where its events and callbacks arrive too.
class UploadWorker {
 public:
  static constexpr size_t kMaxFiles = 10'000;  // More make the spool full, whatever their size.
  static constexpr Millis kStopTimeout = 10s;
  static constexpr size_t kMaxReportedFiles = 50;  // Of one match, to the history.

  struct Setup {
    config::Artifacts settings;
    std::string game_root;
    std::string build;  // Whose files are no match's, while they show through an overlay.
    ServerId server;
    std::string authorization;
    net::TlsContext tls;
    std::vector<std::string> own_files;  // The agent's, and the spool. They are never taken.
    std::optional<Bucket> bucket;
    RunCommand run_credential_process;  // It is called, and calls back, on the main loop.
    bool waits_for_rejected = false;    // So that finish() goes on until an operator has deleted those.
  };

  struct Events {
    std::function<void(const std::string& id, const Json& artifact)> changed;  // Null: it has left the spool.
    std::function<void(uint64_t bytes, bool full)> level;
    std::function<void(const AllocationId& match, const wire::MatchFile& file)> filed;
  };

  UploadWorker(io::Loop& main, Spool spool, Setup setup, Events events);
  ~UploadWorker() { worker_.stop(); }

  Result<> started() const { return worker_.started(); }
  // What we may not read or move is passed over, unless `wipe` would reach it.
  void collect(const AllocationId& allocation, const config::Recycle& wipe, std::function<void(const Result<>&)> done);
  void remove(const std::string& id);
  void set_match_running(bool running) { match_running_ = running; }
  // Calls back once, when nothing is left to send or the deadline has come.
  using Finished = std::function<void(bool is_spool_empty)>;
  void finish(Time deadline, Finished finished);
  void give_up();  // Brings that deadline forward to now.

 private:
  Result<> spool_files(const AllocationId& allocation, const config::Recycle& wipe);
  bool may_pass_over(const std::string& path, const Error& error, const config::Recycle& wipe);
  void run_on_main_loop(const std::vector<std::string>& command, const CommandDone& done);
  const Artifact* take_next();
  void upload_next();
  void end_finish(bool is_spool_empty);
  void report(const Artifact& artifact, bool is_uploaded);
  void uploaded(const std::string& id, const Result<int>& status);
  void announce(const std::string& id, std::string_view state = "", const std::string& error = "");

  io::Loop& main_;
  Spool spool_;
  const Setup setup_;
  const Events events_;
  std::atomic<bool> match_running_ = false;
  Finished finished_;
  Timer timeout_;  // These two are the main loop's. All below belongs to the worker.

  io::Worker worker_;
  std::optional<Uploader> uploader_;  // If there is a URL.
  CredentialCache credentials_{std::bind_front(&UploadWorker::run_on_main_loop, this)};
  std::optional<BucketUpload> bucket_upload_;
  std::pair<AllocationId, size_t> reported_;  // The latest match, and how many of its files.
  std::set<std::string> unreported_;
  std::set<std::string> passed_over_;
  // Each file is tried at once. Those that fail take turns, with a wait between, so that none holds up another.
  std::string newest_tried_;
  std::deque<std::string> failed_;
  Time retry_at_;
  Backoff backoff_{1s, 60s};
  Timer retry_{worker_.loop()};
  bool is_finishing_ = false;
  Time hurried_until_;
};

}  // namespace fleet::artifacts
