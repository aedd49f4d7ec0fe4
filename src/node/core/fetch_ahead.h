#pragma once

#include <algorithm>

#include "wire/build.h"

namespace fleet::node {

// The builds that a node fetches before any launch needs them, so that a failover waits for no download.
class FetchAhead {
 public:
  // A fetch that has failed is tried again after this, and one that has worked is seen to be there still.
  static constexpr Millis kPeriod = 5min;

  void want(const std::vector<wire::Build>& builds) {
    const std::vector<Wanted> before = std::exchange(wanted_, {});
    for (const wire::Build& build : builds) {
      const auto known = std::ranges::find(before, build, &Wanted::build);
      wanted_.push_back({build, known == before.end() ? Time() : known->due});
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
  };

  std::vector<Wanted> wanted_;
};

}  // namespace fleet::node
