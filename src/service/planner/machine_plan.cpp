#include "service/planner/machine_plan.h"

#include <numeric>

#include "base/text.h"

namespace fleet::planner {

int64_t MachineGroupStatus::wanted() const { return std::reduce(machines.begin(), machines.end()); }

std::string MachineGroupStatus::in_words(const MachineGroup& group) const {
  const std::array<std::string, 7> purposes = {
      "for servers that are in use or fit nowhere else",
      "for servers that lack room",
      "for the matches that may come while another would boot",
      "as spare",
      cat("for its min of ", group.min),
      "to see whether the group works again",
      cat("to be given back after ", group.idle_time.count(), " s without need")};
  std::vector<std::string> parts;
  for (size_t purpose = 0; purpose < machines.size(); ++purpose) {
    if (machines[purpose] > 0) parts.push_back(cat(machines[purpose], " ", purposes[purpose]));
  }
  if (!parts.empty()) return join(parts, ", ");
  return conditions.empty() ? "no server that it could run lacks room" : "";
}

void MachineGroupStatus::add_condition(std::string words) {
  if (std::ranges::count(conditions, words) == 0) conditions.push_back(std::move(words));
}

}  // namespace fleet::planner
