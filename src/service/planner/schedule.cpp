#include "service/planner/schedule.h"

#include "base/text.h"

namespace fleet::planner {

namespace {

Time read_moment(const Field& field, Time fallback) {
  if (!field) return fallback;
  const std::optional<Time> time = parse_rfc3339(field.json().text());
  if (!time) field.fail(R"(must be a time with its offset, such as "2027-03-01T18:00:00+01:00")");
  return time.value_or(fallback);
}

}  // namespace

Period::State Period::at(Time now) const {
  if (now < from) return {false, from};
  if (now >= until) return {};
  if (!cron) return {true, until};
  const Time start = cron->next_after(now - length);
  return start <= now ? State{true, std::min(start + length, until)} : State{false, start};
}

Period read_period(const Field& entry) {
  constexpr int64_t kLongestMinutes = 366 * 24 * 60;
  Period period{.from = read_moment(entry["from"], Time()), .until = read_moment(entry["until"], kNever)};
  if (period.until <= period.from) entry["until"].fail("must be later than from");
  if (!entry["cron"]) {
    if (entry["minutes"] || entry["timezone"] || (!entry["from"] && !entry["until"])) {
      entry.fail("needs a cron with its minutes, or else only from and until");
    }
    return period;
  }

  period.length = 1min * entry["minutes"].integer(1, kLongestMinutes);
  const std::string zone = entry["timezone"].text_or("UTC", 1, kMaxIdLength);
  if (!Cron::is_zone(zone)) {
    entry["timezone"].fail(R"(must be a zone that Discovery's tzdata has, such as "Europe/Berlin")");
  }
  const Result<Cron> cron = Cron::parse(entry["cron"].text(1, 1000), Cron::is_zone(zone) ? zone : "UTC");
  if (cron) period.cron = *cron;
  if (!cron) entry["cron"].fail(cron.error().message);
  return period;
}

}  // namespace fleet::planner
