#pragma once

#include <array>
#include <string>

#include "service/planner/traffic.h"

namespace fleet::planner {

// The size of a buffer that sizes itself, and what it follows from.
struct AutoBuffer {
  int64_t room = 1;
  int64_t proven_room = 1;  // As much of that as the matches which have really come would bear out.
  double takes_per_second = 0;
  bool is_rising = false;
  bool is_refilled = false;  // By servers that are ready again sooner than new ones.
  Millis start_time{};

  std::string in_words(double no_wait_percent) const;
};

// Whatever is taken from a buffer is replaced one start time later. So a buffer must hold what arrives in that time,
// less what comes back in it, and a margin for chance.
class Forecast {
 public:
  static constexpr Millis kPeriod = 5s;  // With no news, this is how often it is worth asking again.

  void update(const Traffic& traffic, int64_t waiting_matches, int64_t used, Time now);
  AutoBuffer buffer(Millis start_time, double no_wait_percent) const;
  // By how much more may be in use after that time, beside what the buffer allows for.
  int64_t growth(Millis lead, double no_wait_percent) const;

 private:
  // Sums in which the past fades. A long one is exact, and a short one is quick to show a change.
  struct Window {
    double length = 0;  // In seconds.
    double seconds = 0;
    double arrivals = 0;
    double use = 0;  // What was in use, times the seconds for which it was.
    Traffic traffic;
  };

  int64_t count_arrivals(int64_t takes, int64_t waiting, Time now);

  const Window& shortest_window_of(double seconds) const;  // That is at least so long, or else the longest.
  double usual_take() const;

  std::array<Window, 6> windows_{{{4096}, {1024}, {256}, {64}, {16}, {4}}};
  Traffic traffic_;
  Time began_at_ = kNever;
  Time updated_at_;
  int64_t used_ = 0;
  int64_t waiting_ = 0;
  int64_t unserved_ = 0;  // Matches that were counted when they began to wait, and whose take has not been seen.
  Time waiting_fell_at_;
};

}  // namespace fleet::planner
