#include "service/planner/cron.h"

#include <absl/time/time.h>
#include <algorithm>
#include <array>
#include <map>

#include "base/text.h"

namespace fleet::planner {

namespace {

struct CronField {
  std::string_view name;
  int64_t first;
  int64_t last;
  std::string_view words;  // Of three letters each, for the values from `first` on.

  std::optional<int64_t> read(std::string_view text) const {
    const size_t word = text.size() == 3 ? words.find(lower(text)) : std::string_view::npos;
    if (word != std::string_view::npos && word % 3 == 0) return first + static_cast<int64_t>(word / 3);
    const auto number = is_digits(text, 1, 2) ? parse_integer(text) : std::nullopt;
    return number >= first && number <= last ? number : std::nullopt;
  }
};

constexpr std::array<CronField, 5> kCronFields = {{{"minute", 0, 59},
                                                   {"hour", 0, 23},
                                                   {"day", 1, 31},
                                                   {"month", 1, 12, "janfebmaraprmayjunjulaugsepoctnovdec"},
                                                   {"weekday", 0, 7, "sunmontuewedthufrisat"}}};

bool is_any(std::string_view text) { return text == "*" || text == "?"; }

// Such as 5, MON-FRI, */15 or 10-50/20.
bool add_range(std::string_view text, const CronField& field, std::bitset<60>& values) {
  const auto parts = split(text, '/');
  const auto ends = split(parts.front(), '-');
  const int64_t step = parts.size() > 1 ? parse_integer(parts.back()).value_or(0) : 1;
  const auto first = is_any(parts.front()) ? field.first : field.read(ends.front());
  const bool is_open = is_any(parts.front()) || (ends.size() == 1 && parts.size() > 1);
  auto last = is_open ? field.last : field.read(ends.back());
  if (field.last == 7 && first > 0 && last == 0) last = 7;  // FRI-SUN
  if (parts.size() > 2 || ends.size() > 2 || !first || !last || first > last || step < 1 || step > field.last) {
    return false;
  }
  for (int64_t value = *first; value <= *last; value += step) values.set(static_cast<size_t>(value));
  return true;
}

std::vector<std::string> fields_of(std::string_view expression) {
  const std::map<std::string_view, std::string_view> named = {
      {"@hourly", "0 * * * *"},  {"@daily", "0 0 * * *"},  {"@midnight", "0 0 * * *"}, {"@weekly", "0 0 * * 0"},
      {"@monthly", "0 0 1 * *"}, {"@yearly", "0 0 1 1 *"}, {"@annually", "0 0 1 1 *"}};
  const auto found = named.find(trim(expression));
  std::string text(found != named.end() ? found->second : expression);
  std::ranges::replace(text, '\t', ' ');
  std::vector<std::string> fields;
  for (const std::string_view field : split(text, ' ')) {
    if (!field.empty()) fields.emplace_back(field);
  }
  return fields;
}

}  // namespace

// The library would also take a path, or the machine's own zone, which two instances may not share.
bool Cron::is_zone(const std::string& name) {
  absl::TimeZone zone;
  return is_word(name, "/_+-", 1, 64) && name.front() >= 'A' && name.front() <= 'Z' && absl::LoadTimeZone(name, &zone);
}

Result<Cron> Cron::parse(std::string_view expression, const std::string& zone) {
  const std::vector<std::string> fields = fields_of(expression);
  if (fields.size() != kCronFields.size()) {
    return Error{R"(must have a minute, an hour, a day, a month and a weekday, as in "0 18 * * FRI")"};
  }
  Cron cron;
  const std::array values = {&cron.minutes_, &cron.hours_, &cron.days_, &cron.months_, &cron.weekdays_};
  for (size_t index = 0; index < fields.size(); ++index) {
    const CronField& field = kCronFields[index];
    for (const std::string_view range : split(fields[index], ',')) {
      if (add_range(range, field, *values[index])) continue;
      return Error{cat("has the ", field.name, " \"", range, "\", which is no value or rising range from ", field.first,
                       " to ", field.last)};
    }
  }
  if (cron.weekdays_[7]) cron.weekdays_.set(0);
  cron.takes_either_day_ = !is_any(fields[2]) && !is_any(fields[4]);
  cron.zone_ = zone;
  if (cron.next_after(Time()) == kNever) return Error{"names a date that does not exist"};
  return cron;
}

bool Cron::has_day(int month, int day, int weekday) const {
  return months_[month] && (takes_either_day_ ? days_[day] || weekdays_[weekday] : days_[day] && weekdays_[weekday]);
}

Time Cron::next_after(Time time) const {
  constexpr int kDaysBetweenLeapDays = 8 * 366;
  constexpr int kLongestShift = 120;  // In minutes, of a change to or from summer time.
  absl::TimeZone zone;
  absl::LoadTimeZone(zone_, &zone);
  const absl::Time after = absl::FromUnixMillis(epoch_ms(time));
  absl::Time best = absl::InfiniteFuture();
  absl::CivilMinute minute = absl::ToCivilMinute(after, zone) - kLongestShift;
  for (const absl::CivilDay last = absl::CivilDay(minute) + kDaysBetweenLeapDays; minute < last;) {
    const int weekday = (static_cast<int>(absl::GetWeekday(minute)) + 1) % 7;
    if (!has_day(minute.month(), minute.day(), weekday)) {
      minute = absl::CivilDay(minute) + 1;
      continue;
    }
    if (hours_[minute.hour()] && minutes_[minute.minute()]) {
      const absl::TimeZone::TimeInfo at = zone.At(minute);
      const absl::Time first = at.kind == absl::TimeZone::TimeInfo::SKIPPED ? at.trans : at.pre;
      const bool repeats = at.kind == absl::TimeZone::TimeInfo::REPEATED && hours_.count() == 24;
      if (repeats && at.post > after) best = std::min(best, at.post);
      if (first > after) return Time(Millis(absl::ToUnixMillis(std::min(best, first))));
    }
    ++minute;
  }
  return kNever;
}

}  // namespace fleet::planner
