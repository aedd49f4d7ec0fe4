// The game servers, and the games in them.

#include "base/text.h"
#include "simulation/match_simulation.h"

namespace fleet::test {

using session::Server;
using Counting = Container::Counting;

void MatchSimulation::start_container(size_t slot) {
  containers_[slot] = std::make_unique<Container>(world_);
  Container& container = *containers_[slot];
  container.address = cat("192.0.2.", 1 + (slot / 2));
  container.counting = static_cast<Counting>(any(3));
  config::Config& config = container.config;
  config.counters = {{"players", kPlayers}, {"sessions", 1 + static_cast<int64_t>(slot % 3)}};
  config.lists = {{kList, {2}}};
  config.integration.require_ready = true;
  // Half follow Agones's rules, so as to reserve themselves, but play as the others do.
  if (random_.one_in(2)) config.integration.profile = config::Profile::agones;
  config.integration.ready_ends_sessions = false;
  if (games_load_) {
    config.integration.require_loaded = true;
    config.integration.load_timeout = Seconds(random_.between(3, 20));
  }
  config.health.check = config::Check::process;
  config.stop.wait_for_sessions = Seconds(random_.between(0, 60));
  if (random_.one_in(2)) config.recycle.empty = Seconds(random_.between(1, 15));
  if (container.counting == Counting::by_console) config.console.protocol = config::Protocol::a2s;

  const Task come_back = [this, slot] { start_container(slot); };
  ModelAgent::Hooks hooks{
      .dial = [this, &container](const auto& done) { dial(container, done); },
      .run_event = [this, &container](Server& server,
                                      const Server::Event& event) { watch_step(container, server, event); },
      .stopping_game = [this, &container] { judge_stop(container); },
      .finished =
          [this, &container, come_back] {
            ++totals_.departures;
            world_.after(between(0ms, 5s), container.process.guard(come_back));
          }};
  container.agent =
      std::make_unique<ModelAgent>(container.process, cat("gs-", slot), config, random_.next(), std::move(hooks));
  container.play.every(between(500ms, 3s), [this, &container] { play(container); });
}

void MatchSimulation::dial(Container& container, const std::function<void(Dialled)>& done) {
  world_.after(latency(), container.process.guard([this, &container, done] {
    Instance* instance = instances_[any(instances_.size())].get();
    if (instance == nullptr || world_.now() < container.unreachable_until) return done({.problem = "no route"});
    if (instance->process.is_paused()) return done({.problem = "timed out"});
    if (!instance->store.available()) return done({.status = 503});
    const auto wire = std::make_shared<Wire>(world_, [this] { return latency(); });
    wire->lead_to(1, instance->process);
    container.wire = wire;
    instance->service.gateway.accept(kApp, wire->end(1), {container.address});
    done({wire->end(0)});
  }));
}

void MatchSimulation::play(Container& container) {
  if (!container.agent->game_runs()) return;
  container.acts_itself = true;
  container.agent->step([this, &container](Server& game) {
    game.mark_integrated();
    game.ready();
    count_players(container, game);
    if (games_load_) load_matches(game);
    const session::Ledger& ledger = game.ledger();
    if (!calm_ && ledger.sessions().empty() && random_.one_in(20)) game.reserve_self(random_.between(0, 2));
    if (!calm_ && random_.one_in(10)) {
      std::ignore = game.change_list(
          kList, [](session::Lists& lists) { return lists.update(kList, {.values = wire::Values()}); });
    }
    // Once it is calm, matches run on, so that an abandoned one cannot pass unnoticed by ending.
    if (calm_ || ledger.sessions().empty()) return;
    const AllocationId session = ledger.sessions()[any(ledger.sessions().size())].id;
    // A match that old data could end is a long one.
    if (session.str() == claim_in_snapshot_ || claims_in_doubt_.contains(session.str())) return;
    // Nobody comes to a match that nobody was told of, so it never finishes.
    switch (told_.contains(session.str()) ? any(12) : 4 + any(8)) {
      case 0: return game.shutdown();
      case 1:
      case 2:
      case 3: return game.end_session(session);
      case 4:
      case 5: return game.publish_joinable({session, "default", random_.between(0, kPlayers), std::nullopt, {}, 40s});
      default: return;
    }
  });
  container.acts_itself = false;
}

void MatchSimulation::load_matches(Server& game) {
  for (const session::Session& one : game.ledger().sessions()) {
    if (!one.is_loading() || !(calm_ || random_.one_in(3))) continue;
    require(static_cast<bool>(game.loaded(one.id)), one.id.str() + " could not be loaded");
    unloaded_.erase(one.id.str());
  }
}

// Players come to a match or a seat that they were given, and leave when they like.
void MatchSimulation::count_players(Container& container, Server& game) {
  if (container.counting == Counting::never) return;
  if (container.counting == Counting::by_console && !calm_ && random_.one_in(4)) {
    container.count_is_known = false;
    return game.counted_players(std::nullopt);
  }
  if (!calm_ && random_.one_in(4)) {
    const auto is_told = [this](const session::Session& one) { return told_.contains(one.id.str()); };
    const bool expects_players =
        game.lifecycle().state != wire::State::draining &&
        (!game.ledger().holds().empty() || std::ranges::any_of(game.ledger().sessions(), is_told));
    container.players = random_.between(0, expects_players ? kPlayers / 2 : container.players);
  } else if (container.counting == Counting::by_game) {
    return;  // A game writes its count only when that changes.
  }
  container.count_is_known = true;
  if (container.counting == Counting::by_console) return game.counted_players(container.players);
  std::ignore = game.patch_counter("players", {.count = container.players});
}

}  // namespace fleet::test
