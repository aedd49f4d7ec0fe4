#pragma once

#include <map>
#include <mutex>

#include "tools.h"

namespace fleet::bench {

// A backend that remembers what it was told, and afterwards holds that against what the games saw. So it checks the
// first five promises of docs/reliability.md.
class Audit {
 public:
  using Ask = std::function<Json(const std::string& request)>;

  explicit Audit(std::string location = "", Millis match_length = 50ms)
      : location_(std::move(location)), match_length_(match_length) {}

  // With a new key, which it asks again for as long as the outcome is unknown. From any thread. False if it is refused.
  bool allocate(const Ask& ask);
  double p99(const std::string& port);  // Of allocations, in milliseconds, from one caller who rests between them.

  void check(const Ask& ask, const std::vector<Json>& testimonies) const;  // Reports a row.

 private:
  std::string request_for(const std::string& key) const;

  const std::string location_;
  const Millis match_length_;
  std::mutex mutex_;
  std::map<std::string, std::string> told_;  // Ids, by their keys.
};

}  // namespace fleet::bench
