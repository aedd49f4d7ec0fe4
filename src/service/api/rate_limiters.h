#pragma once

#include <list>
#include <string>
#include <unordered_map>

#include "base/token_bucket.h"

namespace fleet::api {

// A budget for each of many callers.
class RateLimiters {
 public:
  static constexpr size_t kMaxTracked = 65'536;  // Past it, whoever has been silent longest is forgotten.

  TokenBucket& of(const std::string& caller, double per_second, double burst) {
    if (const auto known = places_.find(caller); known != places_.end()) {
      by_last_use_.splice(by_last_use_.end(), by_last_use_, known->second);
      return known->second->bucket;
    }
    if (places_.size() == kMaxTracked) {
      places_.erase(by_last_use_.front().caller);
      by_last_use_.pop_front();
    }
    const auto added = by_last_use_.insert(by_last_use_.end(), {caller, {per_second, burst}});
    places_.emplace(added->caller, added);
    return added->bucket;
  }

  void clear() {
    places_.clear();
    by_last_use_.clear();
  }

 private:
  struct Entry {
    std::string caller;
    TokenBucket bucket;
  };

  std::list<Entry> by_last_use_;
  std::unordered_map<std::string_view, std::list<Entry>::iterator> places_;
};

}  // namespace fleet::api
