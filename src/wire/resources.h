#pragma once

#include "base/json.h"

namespace fleet::wire {

inline constexpr Millis kTickPeriod = 3s;
inline constexpr size_t kKeptTicks = 100;

struct Usage {
  int64_t cap = 0;  // Bytes.
  int64_t used = 0;
};

struct ResourceTick {
  Time at;
  std::optional<Usage> disk;
  std::optional<Usage> memory;
  std::optional<int64_t> cpu_percent;  // Of all the CPUs that the container may use.
};

inline Json to_json(const ResourceTick& tick) {
  const auto usage = [](const std::optional<Usage>& one) {
    return one ? Json{{"cap", one->cap}, {"used", one->used}} : Json();
  };
  // One sample to a tick, since an idle agent should not wake more often: its busiest moment is its average.
  const Json cpu = tick.cpu_percent ? Json{{"max", tick.cpu_percent}, {"average", tick.cpu_percent}} : Json();
  return {{"at", tick.at}, {"disk", usage(tick.disk)}, {"memory", usage(tick.memory)}, {"cpu", cpu}};
}

}  // namespace fleet::wire
