#pragma once

#include "base/field.h"
#include "service/planner/cron.h"

namespace fleet::planner {

// When an entry of a schedule holds: for `length` from each of the cron's times, between `from` and `until`.
struct Period {
  static constexpr std::array<std::string_view, 5> kKeys = {"cron", "minutes", "timezone", "from", "until"};

  std::optional<Cron> cron;  // Without one, all the time between those two.
  Millis length{};
  Time from;
  Time until = kNever;

  struct State {
    bool is_active = false;
    Time changes_at = kNever;  // At the earliest.

    bool is_over() const { return !is_active && changes_at == kNever; }
  };
  State at(Time now) const;
  bool operator==(const Period&) const = default;
};

Period read_period(const Field& entry);

}  // namespace fleet::planner
