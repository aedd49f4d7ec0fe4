#pragma once

#include <bitset>
#include <string>

#include "base/result.h"
#include "base/time.h"

namespace fleet::planner {

// The times that a crontab's five fields name, in a time zone.
class Cron {
 public:
  static Result<Cron> parse(std::string_view expression, const std::string& zone);
  static bool is_zone(const std::string& name);

  // A time that summer time skips comes with the change. One that it repeats comes once, unless every hour is named.
  Time next_after(Time time) const;  // kNever for a date that does not exist.
  bool operator==(const Cron&) const = default;

 private:
  using Values = std::bitset<60>;

  bool has_day(int month, int day, int weekday) const;

  Values minutes_;
  Values hours_;
  Values days_;
  Values months_;
  Values weekdays_;
  bool takes_either_day_ = false;  // As cron does when both the day of the month and of the week are given.
  std::string zone_;
};

}  // namespace fleet::planner
