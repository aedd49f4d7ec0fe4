// What the history must say at the end of a run.

#include "simulation/match_simulation.h"

namespace fleet::test {

void MatchSimulation::check_history() {
  std::set<std::string> runs;
  std::set<std::string> running;
  for (const auto& container : containers_) {
    const session::Server& server = container->agent->server();
    runs.insert(server.setup().instance_id);
    for (const session::Session& one : server.ledger().sessions()) running.insert(one.id.str());
  }
  std::map<std::string, std::string> told;  // Each match's parts, in order.
  for (const auto& [seq, entry] : store_.data.history.entries) {
    const std::string& subject = entry.subject;
    if (subject.starts_with("match:") && entry.is_event) {
      told[subject.substr(subject.find(':') + 1)] += entry.part + " ";
    }
  }
  for (const auto& [id, parts] : told) require(run_of_session_.contains(id), id + " is in the history, and never was");

  const bool was_lost = store_.epoch > 1;  // The history goes with the store's data.
  for (const auto& [id, run] : run_of_session_) {
    const std::string& parts = told[id];
    const std::string problem = cat("the history of ", id, " is \"", parts, "\"");
    if (was_lost) {
      require(running.contains(id) || !parts.ends_with("running "), problem);
    } else if (runs.contains(run)) {
      require(parts == (running.contains(id) ? "running " : "running ended "), problem);
    } else {
      // Its agent has gone, and may not have been heard.
      require(parts == "running ended " || parts == "running lost " || parts == "running lost ended " ||
                  (parts.empty() && !told_.contains(id)),
              problem);
    }
  }
}

}  // namespace fleet::test
