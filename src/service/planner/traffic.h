#pragma once

#include <algorithm>
#include <vector>

#include "base/time.h"

// What is measured for a buffer that sizes itself.
namespace fleet::planner {

struct AgentReport;
struct DeploymentState;
struct Replica;
struct Scale;

// Sums over the takes of one pool. A take is a server that comes into use, or a rise of its counter.
struct Traffic {
  double takes = 0;
  double amount = 0;   // In the units of the buffer.
  double squares = 0;  // Of each take's amount.
  double saved = 0;    // Room that had been used before, times the seconds by which it was back before a new server.

  static Traffic of_take(double room, double saved = 0) { return {1, room, room * room, saved}; }

  Traffic operator+(const Traffic& other) const {
    return {takes + other.takes, amount + other.amount, squares + other.squares, saved + other.saved};
  }
  Traffic operator*(double factor) const { return {takes * factor, amount * factor, squares * factor, saved * factor}; }
};

// How long a deployment's last servers took to get ready.
class StartTimes {
 public:
  void add(Millis time) {
    constexpr size_t kKept = 16;
    if (last_.size() == kKept) last_.erase(last_.begin());
    last_.push_back(time);
    std::vector<Millis> sorted = last_;
    std::ranges::sort(sorted);
    usual_ = sorted[(sorted.size() - 1) * 3 / 4];
  }

  Millis usual() const { return usual_; }  // The upper quartile, so that a few slow ones do not count.

 private:
  std::vector<Millis> last_;
  Millis usual_{};
};

// Adds what the replica's new report shows to its pool's sums.
void note_traffic(DeploymentState& group, const Scale& scale, Replica& replica, const AgentReport& before, Time now);

}  // namespace fleet::planner
