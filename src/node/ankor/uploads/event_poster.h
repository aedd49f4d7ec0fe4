#pragma once

#include <set>

#include "base/backoff.h"
#include "base/debouncer.h"
#include "base/token_bucket.h"
#include "io/process.h"
#include "net/http_client.h"
#include "node/ankor/uploads/event_log.h"

namespace fleet::node::ankor {

// Posts what an EventLog holds: each launch's in order, and the launches in turn. It reads from disk on its loop.
class EventPoster {
 public:
  static constexpr Millis kTimeout = 15s;
  static constexpr Millis kGap = 100ms;  // From an event to its post, so that several go together.
  static constexpr Millis kKeptWhileIdle = 7 * 24h;
  static constexpr size_t kMaxListed = 100;

  struct Target {
    Url url;
    net::TlsContext tls;
    std::function<Result<std::string>()> token;
  };

  // Launches that are not among `live` have ended.
  EventPoster(io::Loop& loop, EventLog& log, std::set<wire::LaunchId> live, std::function<void(const Json&)> report)
      : loop_(loop), log_(log), live_(std::move(live)), report_(std::move(report)) {}

  void post_to(std::optional<Target> target);
  void stored(const wire::LaunchId& id);
  void ended(const wire::LaunchId& id);

 private:
  struct Failure {
    Backoff backoff{1s, 30s};
    Time retry_at;
  };

  void tidy();
  void post_next();
  void post(const wire::LaunchId& id);
  void answered(const wire::LaunchId& id, int64_t end, const Result<net::HttpAnswer>& answer);
  void fail(std::optional<wire::LaunchId> only, const std::string& why);
  void report();
  Json backlog() const;

  io::Loop& loop_;
  EventLog& log_;
  std::set<wire::LaunchId> live_;
  std::function<void(const Json&)> report_;  // Of the backlog.
  std::optional<Target> target_;
  std::optional<net::HttpClient> client_;
  TokenBucket bytes_{(16 << 20) / 60.0, 16 << 20};  // No minute then has more than the 32 MiB that any node may post.
  Random random_{io::random_seed()};
  wire::LaunchId last_;
  std::optional<Failure> pause_;  // A failure that holds back every launch.
  std::map<wire::LaunchId, Failure> failures_;
  std::string reason_;
  Json reported_ = backlog();
  Debouncer posting_{loop_, [this] { post_next(); }};
  Debouncer reporting_{loop_, [this] { report(); }};
};

}  // namespace fleet::node::ankor
