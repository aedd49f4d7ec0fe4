// A buffer that sizes itself, against fixed ones that are tuned with hindsight.

#include <cmath>
#include <numbers>

#include "service/planner/policy.h"
#include "support/traffic_trial.h"
#include "tools.h"

namespace fleet::bench {

namespace {

using planner::Amount;
using planner::TrafficTrial;

constexpr double kGoal = 99;

struct Trace {
  std::string name;
  std::function<double(double hour)> matches_per_second;
  Millis spike_at = 0s;
};

std::vector<Trace> traces(double size) {
  const auto wave = [=](double hour) { return size * (0.16 - (0.14 * std::cos(hour * std::numbers::pi / 12))); };
  const auto launch = [=](double hour) {
    return size * (0.02 + (hour < 3 ? std::max(hour - 2, 0.0) : std::exp2((3 - hour) / 3)));
  };
  const auto spike = [=](double hour) { return size * (hour >= 12 && hour < 12.5 ? 1 : 0.03); };
  const auto quiet = [=](double) { return size / 180; };
  return {{"a daily wave", wave}, {"a launch", launch}, {"a sudden spike", spike, 12h}, {"a quiet title", quiet}};
}

// With the least `ready` that meets the goal.
double idle_hours_of_best(const TrafficTrial& trial, Amount largest) {
  const auto written = [&](int64_t value) { return to_json(Amount{value, largest.is_percent}).dump(); };
  const auto run = [&](int64_t value) { return trial.run(R"("ready": )" + written(value)); };
  int64_t most = largest.value;
  int64_t least = 1;
  while (least < most) {
    const int64_t middle = std::min((least + most) / 2, least * 4);  // Large buffers are slow to try.
    if (run(middle).no_wait_percent() >= kGoal) {
      most = middle;
    } else {
      least = middle + 1;
    }
  }
  const TrafficTrial::Outcome best = run(least);
  if (best.no_wait_percent() < kGoal) give_up(cat("not even ", written(least), " meets the goal"));
  return best.idle_hours;
}

}  // namespace

void measure_buffers() {
  double automatic = 0;
  double fixed = 0;
  double share = 0;
  for (const Trace& trace : traces(1.5)) {
    for (const Seconds start_time : {1s, 60s}) {
      const TrafficTrial trial{.matches_per_second = trace.matches_per_second,
                               .start_time = start_time,
                               .match_length = 8min,
                               .unjudged_from = trace.spike_at,
                               .seed = 2026};
      const TrafficTrial::Outcome outcome = trial.run(R"("ready": "auto")");
      const std::string name = cat(trace.name, " with starts of ", start_time.count(), " s");
      report({"Matches that wait, in " + name,
              "%",
              100 - outcome.no_wait_percent(),
              100 - kGoal,
              "the goal",
              {Target::Kind::at_most, 100 - kGoal}});
      const double best_fixed = idle_hours_of_best(trial, Amount{1000});
      report({"Idle server-hours in it", "h", outcome.idle_hours, best_fixed, "the best fixed buffer"});
      automatic += outcome.idle_hours;
      fixed += best_fixed;
      share += idle_hours_of_best(trial, Amount{99, true});
    }
  }
  report({"Idle server-hours in all",
          "h",
          automatic,
          fixed,
          "the best fixed buffers",
          {Target::Kind::ratio_at_most, 0.666}});
  report({"The same", "h", automatic, share, "the best shares", {Target::Kind::ratio_at_most, 1}});
}

}  // namespace fleet::bench
