#pragma once

#include "artifacts/uploader.h"
#include "base/backoff.h"
#include "wire/matches.h"

namespace fleet::evidence {

using Matches = std::vector<AllocationId>;

// Holds logs and cores in a spool until Discovery has them, and says what becomes of each. Give it a worker's loop.
class Courier {
 public:
  static constexpr double kLimitMbit = 100;  // While a match runs.
  static constexpr size_t kMaxWaitingLogs = 1000;
  static constexpr uint64_t kMaxWaitingLogBytes = 512 << 20;
  static constexpr size_t kMaxWaitingCores = 2;
  static constexpr Millis kUsualPatience = 1h;  // With uploads that fail though Discovery is there.
  static constexpr Millis kLongestWait = 7 * 24h;

  struct Setup {
    std::string spool;  // One that outlasts us. With none, it makes one in `scratch`.
    std::string scratch;
    ServerId server;
    Url discovery;  // Its root.
    net::TlsContext tls;
    std::function<Result<std::string>()> token;
    std::function<bool()> is_linked;
  };

  struct Events {
    std::function<void(const AllocationId& match, const wire::MatchFile& file)> filed;
    Task emptied;
  };

  Courier(io::Loop& loop, Setup setup, const std::atomic<bool>& is_match_running, Events events);
  ~Courier();

  // `put` adds the artifact to the spool.
  using Put = std::function<Result<>(artifacts::Spool& spool, artifacts::Artifact& artifact)>;
  void send(std::string_view kind, const Matches& matches, uint64_t size, const Put& put);
  void explain_lack(std::string_view kind, const Matches& matches, const std::string& problem) const;

  void resume();  // With what an earlier agent has left.
  void hurry(Millis patience);
  bool is_empty() const { return !spool_; }

 private:
  Result<> open_spool();
  void close_empty_spool();
  Result<> check_room(std::string_view kind, uint64_t size) const;
  void report(const artifacts::Artifact& artifact, bool is_uploaded, const std::string& problem = "") const;
  void send_next();
  void answered(const std::string& id, const Result<net::HttpAnswer>& answer);
  void settle(const std::string& id, const std::string& problem);

  const Setup setup_;
  const Events events_;
  std::string folder_;
  std::optional<artifacts::Spool> spool_;  // Only while it has something.
  std::map<std::string, int64_t> sent_parts_;
  Time failing_since_ = kNever;
  Millis patience_ = kUsualPatience;
  artifacts::Uploader uploader_;
  Backoff backoff_{1s, 60s};
  Timer next_;
};

}  // namespace fleet::evidence
