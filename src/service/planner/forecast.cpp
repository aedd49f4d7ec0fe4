#include "service/planner/forecast.h"

#include <cmath>
#include <utility>

#include "base/json.h"
#include "base/text.h"

namespace fleet::planner {

namespace {

constexpr double kMostRoom = 1e7;
constexpr double kNoTakes = 1e-9;

double seconds_in(Millis time) { return std::chrono::duration<double>(time).count(); }

// The least count that a Poisson variable reaches with no more than that chance.
double rarely_reached(double mean, double chance) {
  int64_t count = std::llround(mean + (7 * std::sqrt(mean))) + 10;
  int sign = 0;
  const auto most = static_cast<double>(count);
  double of_count = std::exp((most * std::log(mean)) - mean - lgamma_r(most + 1, &sign));
  double at_least = of_count;
  while (at_least <= chance) {
    of_count *= static_cast<double>(count--) / mean;
    at_least += of_count;
  }
  return static_cast<double>(count + 1);
}

}  // namespace

std::string AutoBuffer::in_words(double no_wait_percent) const {
  const bool is_busy = takes_per_second * 60 >= 10;
  return cat("it is asked ", std::llround(takes_per_second * (is_busy ? 60 : 3600)),
             is_busy ? " times a minute" : " times an hour", is_rising ? " and rising" : "", ", a server takes ",
             std::chrono::ceil<Seconds>(start_time).count(), " s to start",
             is_refilled ? ", used ones are back sooner" : "", ", and ", Json(no_wait_percent).dump(),
             "% of matches are not to wait");
}

// A match arrives when it begins to wait, and not again when it is served. Word of the one may overtake the other, and
// a release or a change of leader makes those that wait vanish for a moment.
int64_t Forecast::count_arrivals(int64_t takes, int64_t waiting, Time now) {
  constexpr Millis kTimeToShow = 5s;
  if (waiting_fell_at_ + kTimeToShow <= now) unserved_ = std::min(unserved_, waiting_);  // The rest have given up.
  if (waiting < waiting_) waiting_fell_at_ = now;
  const int64_t newly_waiting = std::max<int64_t>(waiting - std::max(std::exchange(waiting_, waiting), unserved_), 0);
  const int64_t served = std::min(takes, unserved_);
  unserved_ += newly_waiting - served;
  // Those that a new instance finds waiting have come at no known time.
  return (now < began_at_ + kTimeToShow ? 0 : newly_waiting) + takes - served;
}

void Forecast::update(const Traffic& traffic, int64_t waiting_matches, int64_t used, Time now) {
  if (began_at_ == kNever || traffic.takes < traffic_.takes) {
    traffic_ = traffic;
    began_at_ = updated_at_ = now;
  }
  const double passed = seconds_in(now - std::exchange(updated_at_, now));
  const Traffic added = traffic + (std::exchange(traffic_, traffic) * -1);
  const auto arrivals = static_cast<double>(count_arrivals(std::llround(added.takes), waiting_matches, now));
  for (Window& window : windows_) {
    const double kept = std::exp(-std::max(passed, 0.0) / window.length);
    window.seconds = (window.seconds * kept) + (window.length * (1 - kept));
    window.arrivals = (window.arrivals * kept) + arrivals;
    window.use = (window.use * kept) + (static_cast<double>(used_) * window.length * (1 - kept));
    window.traffic = (window.traffic * kept) + added;
  }
  used_ = used;
}

const Forecast::Window& Forecast::shortest_window_of(double seconds) const {
  const auto found =
      std::find_if(windows_.rbegin(), windows_.rend(), [&](const Window& one) { return one.length >= seconds; });
  return found == windows_.rend() ? windows_.front() : *found;
}

double Forecast::usual_take() const {
  const Traffic& sizes = windows_.front().traffic;
  return sizes.takes > kNoTakes ? sizes.amount / sizes.takes : 1;
}

// The rise of what is in use goes on, and chance adds to it: each match that comes or ends is a step up or down.
int64_t Forecast::growth(Millis lead_time, double no_wait_percent) const {
  const double lead = seconds_in(lead_time);
  const Window& window = shortest_window_of(lead);
  if (window.seconds < 1) return 0;
  const auto used = static_cast<double>(used_);
  const double rise = std::max(used - (window.use / window.seconds), 0.0) * std::min(lead / window.length, 1.0);
  const double arrivals = window.arrivals * lead / std::max(window.seconds, lead);
  const double variance = std::clamp(2 * std::min(arrivals, used / usual_take()), 1e-6, kMostRoom);
  const double chance = rarely_reached(variance, 1 - (no_wait_percent / 100)) - variance - 1;
  return std::llround(std::min(rise + (std::max(chance, 0.0) * usual_take()), kMostRoom));
}

AutoBuffer Forecast::buffer(Millis start_time, double no_wait_percent) const {
  const double lead = seconds_in(start_time);
  // Or one burst would pass for a rate that lasts, and start many times its own number of servers.
  const double shortest = std::max(lead / 4, windows_.back().length);
  const auto seconds_of = [&](const Window& window) { return std::max(window.seconds, shortest); };
  const auto rate_in = [&](const Window& window) { return window.arrivals / seconds_of(window); };

  // The longest window that no shorter one contradicts, by more than chance would.
  size_t chosen = 0;
  for (size_t index = 1; index < windows_.size() && windows_[index].length >= shortest; ++index) {
    const double expected = rate_in(windows_[chosen]) * seconds_of(windows_[index]);
    const double excess = windows_[index].arrivals - expected;
    const double deviations = excess > 0 ? 2 : 3;  // To miss a rise makes players wait.
    if (std::abs(excess) > (deviations * std::sqrt(expected / 2)) + 2) chosen = index;
  }
  const Window& window = windows_[chosen];
  // A window shows the rate as it was its own length ago, so two of them give a slope.
  const Window& longer = windows_[chosen == 0 ? 0 : chosen - 1];
  const double rise = std::max(rate_in(window) - rate_in(longer), 0.0);
  const double rate =
      rate_in(window) + (chosen == 0 ? 0 : rise * (window.length + (lead / 2)) / (longer.length - window.length));

  const Traffic& sizes = windows_.front().traffic;
  const double take = usual_take();
  const double unevenness = sizes.takes > kNoTakes ? sizes.squares / sizes.amount / take : 1;
  // Servers that are slower to come back than new ones count against the buffer, and one of them is no trend.
  const auto saved_in = [&](const Window& one) { return one.traffic.saved / seconds_of(one) / take; };
  const double returns = saved_in(window) >= 0 ? saved_in(window) : std::min(saved_in(windows_[1]), 0.0);

  const double arrivals = rate * lead;
  const double doubt = 1 + (lead / (2 * seconds_of(window)));  // The rates are only estimates.
  const double variance = std::clamp((arrivals + std::abs(returns)) * unevenness * doubt, 1e-6, kMostRoom);
  const double takes = arrivals - returns + rarely_reached(variance, 1 - (no_wait_percent / 100)) - variance;
  const auto room_for = [&](double count) { return std::llround(std::min(std::max(count, 1.0) * take, kMostRoom)); };
  return {.room = room_for(takes),
          .proven_room = room_for(std::min(takes, (2 * shortest_window_of(lead).arrivals) + 2)),
          .takes_per_second = rate_in(window),
          .is_rising = rise > 0,
          .is_refilled = returns > arrivals / 2,
          .start_time = start_time};
}

}  // namespace fleet::planner
