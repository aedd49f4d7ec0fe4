#pragma once

#include <string>
#include <unordered_map>

#include "base/token_bucket.h"

namespace fleet::api {

// A budget for each of many callers.
class Budgets {
 public:
  static constexpr size_t kMaxTracked = 65'536;  // Past it, all start afresh.

  TokenBucket& of(const std::string& caller, double per_second, double burst) {
    if (buckets_.size() >= kMaxTracked) buckets_.clear();
    return buckets_.try_emplace(caller, per_second, burst).first->second;
  }

  void clear() { buckets_.clear(); }

 private:
  std::unordered_map<std::string, TokenBucket> buckets_;
};

}  // namespace fleet::api
