#pragma once

#include <set>

#include "base/backoff.h"
#include "base/result.h"
#include "base/text.h"

namespace fleet::node::ankor {

// When a demo may be uploaded, after what the target has answered so far. A new target gets a new one of these.
class DemoRetryPolicy {
 public:
  static constexpr Millis kHoldAfter = 24h;

  Time next_at() const { return hold_.empty() ? retry_at_ : kNever; }
  bool is_skipped(const std::string& demo) const { return skipped_.contains(demo); }
  const std::string& hold() const { return hold_; }  // Why every demo waits, or empty.

  // Answers what the demo shows as its upload_error, which is empty once it has been taken.
  std::string answered(const std::string& demo, const Result<int>& status, Time now) {
    const std::string why = status ? cat("HTTP ", *status) : status.error().message;
    const int code = status ? *status : 0;
    if (code / 100 == 2 || code == 422) {
      start_over();
      if (code != 422) return "";
      skipped_.insert(demo);
      return why + "; the target calls it invalid, so it is skipped";
    }
    failing_since_ = std::min(failing_since_, now);
    if (code == 401 || code == 403) return hold_ = why + "; demos are held while the target refuses the node";
    if (now >= failing_since_ + kHoldAfter) return hold_ = why + "; demos are held after a day of failures";
    retry_at_ = now + backoff_.next();
    return cat(why, "; retrying in ", whole_seconds(retry_at_ - now), " s");
  }

  void new_demo() {
    if (!hold_.empty()) start_over();
  }

  void forget(const std::string& demo) { skipped_.erase(demo); }

 private:
  void start_over() {
    hold_.clear();
    backoff_.reset();
    retry_at_ = {};
    failing_since_ = kNever;
  }

  std::set<std::string> skipped_;
  std::string hold_;
  Backoff backoff_{30s, 15min};
  Time retry_at_;
  Time failing_since_ = kNever;
};

}  // namespace fleet::node::ankor
