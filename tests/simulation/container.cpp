// The game servers, and what must hold of each step that one takes.

#include "base/text.h"
#include "simulation/simulation.h"

namespace fleet::test {

namespace {

using session::Server;

std::map<std::string, std::string> matches_of(Server& server) {
  std::map<std::string, std::string> contexts;
  for (const session::Session& one : server.ledger().sessions()) contexts[one.id.str()] = one.context.text;
  for (const session::Backfill& one : server.ledger().backfills()) contexts[one.id.str()] = one.context.text;
  return contexts;
}

// Worked out here afresh, so that a mistake in the ledger's own sum cannot hide itself.
int64_t seats_taken(Server& server) {
  const session::Ledger& ledger = server.ledger();
  int64_t claimed = 0;
  for (const session::Session& one : ledger.sessions()) {
    claimed += one.claims.contains("players") ? one.claims.at("players") : 0;
  }
  int64_t taken = std::max(claimed, ledger.counters().all().at("players").count);
  for (const session::Hold& hold : ledger.holds()) taken += hold.seats;
  for (const session::Backfill& backfill : ledger.backfills()) taken += backfill.pending;
  return taken;
}

}  // namespace

void Simulation::start_container(size_t slot) {
  containers_[slot] = std::make_unique<Container>(world_);
  Container& container = *containers_[slot];
  config::Config config{.counters = {{"players", kPlayers}, {"sessions", 1 + static_cast<int64_t>(slot % 3)}}};
  config.integration.require_ready = true;
  container.agent = std::make_unique<ModelAgent>(
      container.process, cat("gs-", slot), config, random_.next(),
      ModelAgent::Hooks{
          .dial = [this, &container](const auto& done) { dial(container, done); },
          .run_event = [this, &container](Server& server,
                                          const Server::Event& event) { watch_step(container, server, event); }});
  container.play.every(between(500ms, 3s), [this, &container] { play(container); });
}

void Simulation::dial(Container& container, const std::function<void(Dialled)>& done) {
  world_.after(latency(), container.process.guard([this, &container, done] {
    Instance* instance = instances_[any(instances_.size())].get();
    if (instance == nullptr || world_.now() < container.unreachable_until) return done({.problem = "no route"});
    if (!instance->store.available()) return done({.status = 503});
    const auto wire = std::make_shared<Wire>(world_, [this] { return latency(); });
    container.wire = wire;
    instance->service.gateway.accept(kApp, wire->end(1), "192.0.2.1");
    done({wire->end(0)});
  }));
}

void Simulation::play(Container& container) {
  container.acts_itself = true;
  container.agent->step([this](Server& game) {
    game.mark_integrated();
    game.ready();
    const session::Ledger& ledger = game.ledger();
    // Once it is calm, matches run on, so that an abandoned one cannot pass unnoticed by ending.
    if (calm_ || ledger.sessions().empty()) return;
    const AllocationId session = ledger.sessions()[any(ledger.sessions().size())].id;
    // Nobody comes to a match that nobody was told of, so it never finishes.
    switch (told_.contains(session.str()) ? any(12) : 5 + any(7)) {
      case 0: return game.shutdown();
      case 1:
      case 2:
      case 3: return game.end_session(session);
      case 4: std::ignore = game.patch_counter("players", {.count = random_.between(0, kPlayers / 2)}); return;
      case 5:
      case 6: return game.publish_joinable({session, "default", random_.between(0, kPlayers), std::nullopt, {}, 40s});
      default: return;
    }
  });
  container.acts_itself = false;
}

void Simulation::watch_step(Container& container, Server& server, const Server::Event& event) {
  const bool was_draining = server.lifecycle().state == wire::State::draining;
  const bool had_called_shutdown = server.view()->stage.state == session::GameState::shutdown;
  const auto before = matches_of(server);
  const size_t holds_before = server.ledger().holds().size();
  const int64_t seats_before = seats_taken(server);
  event(server);
  const auto after = matches_of(server);

  if (after.size() > before.size() || server.ledger().holds().size() > holds_before) {
    if (!calm_ && random_.one_in(12)) cut_off(container);  // The worst moment: it is granted, and the reply is lost.
    require(!was_draining, "something was granted while draining");
    require(seats_taken(server) <= std::max(kPlayers, seats_before), "seats are oversold");
    require(std::ssize(server.ledger().sessions()) <= server.ledger().counters().all().at("sessions").capacity,
            "sessions are oversold");
  }
  for (const auto& [id, context] : after) {
    if (!before.contains(id)) require(granted_.emplace(id, context).second, id + " was granted twice");
  }
  for (const auto& [id, context] : before) {
    if (after.contains(id) || container.acts_itself || had_called_shutdown) continue;
    ++totals_.abandoned;
    ended_from_outside_.insert(id);
    require(!told_.contains(id), id + " was ended from outside after its caller was told of it");
  }
}

}  // namespace fleet::test
