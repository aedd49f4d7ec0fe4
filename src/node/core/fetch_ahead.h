#pragma once

#include <algorithm>

#include "base/backoff.h"
#include "wire/build.h"

namespace fleet::node {

// The builds that a node fetches before any launch needs them, so that a failover waits for no download.
class FetchAhead {
 public:
  static constexpr Millis kPeriod = 5min;  // A build that has been fetched is then seen to be there still.

  void want(const std::vector<wire::Build>& builds) {
    const std::vector<Wanted> before = std::exchange(wanted_, {});
    for (const wire::Build& build : builds) {
      const auto known = std::ranges::find(before, build, &Wanted::build);
      wanted_.push_back(known == before.end() ? Wanted{build} : *known);
    }
  }

  // One that does not fit is left until a launch needs it, or each try would download it all and throw it away. One
  // that has given way to a launch has no fault to back off from.
  void failed(const std::string& hash, const Error& error, Time now) {
    for (Wanted& one : wanted_) {
      if (one.build.sha256 != hash) continue;
      one.due = error.code == "full" ? kNever : now + (error.code == "stopped" ? kPeriod : one.waits.next());
    }
  }

  const wire::Build* take_due(Time now) {
    const auto found = std::ranges::find_if(wanted_, [&](const Wanted& one) { return one.due <= now; });
    if (found == wanted_.end()) return nullptr;
    found->due = now + kPeriod;
    return &found->build;
  }

 private:
  struct Wanted {
    wire::Build build;
    Time due;
    Backoff waits{kPeriod, 24h};
  };

  std::vector<Wanted> wanted_;
};

}  // namespace fleet::node
