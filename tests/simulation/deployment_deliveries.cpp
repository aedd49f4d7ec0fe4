// A match's replay and result reach their place unless their disk is destroyed, and no node is drained before that.

#include <ranges>
#include "simulation/deployment_simulation.h"
#include "wire/resources.h"

namespace fleet::test {

// The replays of the matches that have ended, once the target takes them.
void DeploymentSimulation::upload_soon(Server& server) {
  if (server.upload.armed()) return;
  const Time at = std::max(world_.now(), target_down_until_) + between(0ms, random_.one_in(5) ? 20s : 1s);
  server.upload.at(at, [this, &server] {
    if (world_.now() < target_down_until_) return upload_soon(server);

    const auto& sessions = server.agent->server().ledger().sessions();
    std::erase_if(server.files.replays, [&](const AllocationId& id) {
      if (std::ranges::count(sessions, id, &session::Session::id) > 0) return false;
      ++totals_.replays;
      owed_.at(id).has_arrived = true;
      return true;
    });
    if (server.when_uploaded) std::exchange(server.when_uploaded, nullptr)();
  });
}

// As the agent does: under a node it gives its uploads 10 s, and as a finisher or in a pod all the time that they need.
void DeploymentSimulation::finish(Server& server, const Task& go_on) {
  server.beat.every(wire::kTickPeriod, [this, &server] { server.files.idle_beat = world_.now(); });
  world_.after(server.is_finisher ? between(0ms, 5s) : 0ms,
               server.process.guard([&server] { server.files.are_spooled = true; }));
  if (cluster_) server.boot.after(1s, [&server] { server.agent->step(&session::Server::set_finishing); });
  if (server.files.replays.empty()) return go_on();

  server.when_uploaded = go_on;
  upload_soon(server);
  if (cluster_ || server.is_finisher) return;
  server.boot.after(10s, [&server] {
    server.upload.cancel();
    if (server.when_uploaded) std::exchange(server.when_uploaded, nullptr)();
  });
}

void DeploymentSimulation::write_off(const wire::LaunchId& launch) {
  std::erase_if(owed_, [&](const auto& entry) { return entry.second.launch == launch; });
}

void DeploymentSimulation::check_drains(const planner::FleetState& fleet) {
  for (const auto& machine : machines_) {
    const planner::Node* node = fleet.find_node(machine->id);
    if (node == nullptr || !node->is_drained() || world_.now() < excused_until_) continue;
    require(std::ranges::none_of(machine->disk | std::views::values, &Files::has_work_left),
            "a node is drained, and has a replay or a result");
  }
}

std::string DeploymentSimulation::what_is_undelivered() {
  std::map<std::string, std::string> last_part;
  for (const auto& [seq, entry] : store_.data.history.entries) {
    if (entry.is_event) last_part[entry.subject] = entry.part;
  }

  for (const auto& [id, owed] : owed_) {
    if (!owed.has_arrived) return cat("the replay of ", id, " has not arrived");
    // The history goes with the store's data.
    const std::string& part = last_part[service::match_tags::id(id.str())];
    if (owed.ended_in_epoch == store_.epoch && part != "ended") return cat("the result of ", id, " has not arrived");
    if (part == "running") return cat(id, " is still running in the history");
  }
  for (const auto& machine : machines_) {
    if (!machine->finishers.empty()) return cat(machine->id, " still has a finisher");
  }
  return "";
}

}  // namespace fleet::test
