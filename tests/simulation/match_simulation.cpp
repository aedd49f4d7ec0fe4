// The run as a whole, and what must hold at its end.

#include "simulation/match_simulation.h"

#include "base/text.h"

namespace fleet::test {

namespace {

constexpr Millis kStormy = 90s;
// Past the longest cut, the longest redial and the abandonment of a claim; and past the last call and its match.
constexpr Millis kSettling = 200s;

}  // namespace

std::string MatchSimulation::run() {
  instances_.resize(1 + any(3));
  containers_.resize(2 + any(3));
  for (size_t slot = 0; slot < instances_.size(); ++slot) start_instance(slot);
  for (size_t slot = 0; slot < containers_.size(); ++slot) start_container(slot);

  // Half the faults strike just as a caller's request is on its way.
  for (int count = 0; count < 40; ++count) {
    const Millis when = between(0ms, kStormy);
    const auto near_or_not = [&] { return random_.one_in(2) ? when + between(0ms, 50ms) : between(0ms, kStormy); };
    world_.after(when, [this] { start_caller(); });
    if (random_.one_in(2)) world_.after(near_or_not(), [this] { inject_fault(); });
    if (random_.one_in(6)) world_.after(near_or_not(), [this] { operate(); });
  }
  world_.run_for(kStormy + 1s);
  calm_ = true;
  world_.run_for(kSettling);
  check_places();
  check_agreement();
  check_history();
  return failure_;
}

// What an operator or the planner does.
void MatchSimulation::operate() {
  Container& container = *containers_[any(containers_.size())];
  const size_t deed = any(4);
  if (deed == 0) {
    if (container.stop_deadline != kNever) return;  // A second signal asks for the wait to be skipped.
    container.stop_deadline = world_.now() + container.config.stop.wait_for_sessions;
    return container.agent->step(&session::Server::stop_container);
  }
  Instance* instance = instances_[any(instances_.size())].get();
  if (instance == nullptr || instance->process.is_paused()) return;
  const service::PeerAddress server{kApp, container.agent->server().setup().identity.id};
  service::Operations& operations = instance->service.operations;
  const service::Operations::Done done = [](const Result<>&) {};
  if (deed == 1) return operations.end_retirement(server, done);
  operations.retire(server, deed == 2, done);
}

void MatchSimulation::check_agreement() {
  for (const auto& container : containers_) {
    const session::Server& server = container->agent->server();
    const wire::Status truth = server.status();
    const ServerId& id = server.setup().identity.id;
    const auto is_told = [&](const AllocationId& grant) {
      require_unless_forgotten(
          told_.contains(grant.str()) || may_go_untold_.contains(grant.str()) || claims_in_doubt_.contains(grant.str()),
          cat(grant, " still runs, though nobody was told of it"));
    };
    for (const wire::SessionStatus& session : truth.sessions) is_told(session.id);
    for (const wire::BackfillStatus& backfill : truth.backfills) is_told(backfill.id);
    require(container->stop_deadline == kNever, cat(id, " has not stopped"));
    require(truth.sessions.empty() || server.view()->stage.state != session::GameState::shutdown,
            cat(id, " keeps a match whose game called Shutdown()"));

    for (const auto& instance : instances_) {
      const service::Server* seen = instance->service.context.fleets[kApp].find(id);
      require(seen != nullptr && seen->lifecycle() == truth.lifecycle && seen->status.counters == truth.counters &&
                  to_json(seen->status)["sessions"] == to_json(truth)["sessions"],
              cat("an instance and ", id, " disagree"));
      require(instance->service.claims.open_count() == 0, "an attempt is still open");
      if (seen == nullptr) continue;
      const wire::Retire order = instance->service.retirements.request_for(kApp, *seen);
      require(order.retiring == (truth.lifecycle.reason == wire::Reason::retiring),
              cat("an instance and ", id, " disagree on its retirement"));
      require(!order.exit || server.ledger().use().in_use(),
              cat(id, " was to exit, and stays though it is not in use"));
    }
  }
}

}  // namespace fleet::test
