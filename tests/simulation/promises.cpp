// What must hold of each step that a server takes.

#include "base/text.h"
#include "simulation/match_simulation.h"

namespace fleet::test {

namespace {

using session::Server;

std::map<std::string, std::string> matches_of(const Server& server) {
  std::map<std::string, std::string> contexts;
  for (const session::Session& one : server.ledger().sessions()) contexts[one.id.str()] = one.context.text;
  for (const session::Backfill& one : server.ledger().backfills()) contexts[one.id.str()] = one.context.text;
  return contexts;
}

// These two are worked out here afresh, so that a mistake in the ledger's own sums cannot hide itself.
int64_t seats_promised(const Server& server) {
  int64_t seats = 0;
  for (const session::Hold& hold : server.ledger().holds()) seats += hold.seats;
  for (const session::Backfill& backfill : server.ledger().backfills()) seats += backfill.pending;
  return seats;
}

int64_t seats_taken(const Server& server) {
  int64_t claimed = 0;
  for (const session::Session& one : server.ledger().sessions()) {
    claimed += one.claims.contains("players") ? one.claims.at("players") : 0;
  }
  return std::max(claimed, server.ledger().counters().all().at("players").count) + seats_promised(server);
}

bool is_known_to_be_empty(const Container& container, const Server& server) {
  return container.count_is_known && container.players == 0 && seats_promised(server) == 0;
}

}  // namespace

void MatchSimulation::watch_step(Container& container, Server& server, const Server::Event& event) {
  const bool was_draining = server.lifecycle().state == wire::State::draining;
  const bool was_empty = is_known_to_be_empty(container, server);
  const auto before = matches_of(server);
  const size_t holds_before = server.ledger().holds().size();
  const int64_t seats_before = seats_taken(server);
  const Time stamp_before = server.view()->stage.allocated_at;
  const size_t sessions_before = server.ledger().sessions().size();
  event(server);
  // Of all that stamps the view, only a selection shows before its step has ended: in its receipt.
  if (server.view()->stage.allocated_at > stamp_before) {
    note_place(container, server, server.ledger().sessions().size() > sessions_before);
  }
  const auto after = matches_of(server);
  for (const session::Session& one : server.ledger().sessions()) {
    run_of_session_.try_emplace(one.id.str(), server.setup().instance_id);
    if (one.is_loading()) unloaded_.insert(one.id.str());
  }

  const bool has_granted = after.size() > before.size() || server.ledger().holds().size() > holds_before;
  if (has_granted) {
    if (!calm_ && random_.one_in(12)) cut_off(container);  // The worst moment: it is granted, and the reply is lost.
    require(!was_draining, "something was granted while draining");
    require(seats_taken(server) <= std::max(kPlayers, seats_before), "seats are oversold");
    require(std::ssize(server.ledger().sessions()) <= server.ledger().counters().all().at("sessions").capacity,
            "sessions are oversold");
  }
  if (has_granted || !was_empty || !is_known_to_be_empty(container, server)) container.last_not_empty = world_.now();
  if (container.agent && !container.agent->game_runs()) container.players = 0;

  for (const auto& [id, context] : after) {
    if (before.contains(id)) continue;
    require(granted_.emplace(id, context).second, id + " was granted twice");
    const auto caller = impatient_.find(context);
    if (caller == impatient_.end()) continue;
    require(!caller->second.went_before_claim, id + " was started for a caller that had gone");
    if (caller->second.is_waiting) may_go_untold_.insert(id);
  }
  for (const auto& [id, context] : before) {
    if (after.contains(id) || container.acts_itself || !container.agent->game_runs()) continue;
    ++totals_.abandoned;
    ended_from_outside_.insert(id);
    require(!told_.contains(id), id + " was ended from outside after its caller was told of it");
  }
}

// Nothing automatic stops a healthy server that is in use, short of a deadline that the operator set.
void MatchSimulation::judge_stop(Container& container) {
  const Server& server = container.agent->server();
  if (server.view()->stage.state == session::GameState::shutdown || world_.now() >= container.stop_deadline) return;
  require(container.players == 0, "a game was stopped with players on it");
  require(!server.ledger().reserved_until(), "a game was stopped while it was reserved");
  require(seats_promised(server) == 0, "a game was stopped with players on their way");
  if (server.ledger().sessions().empty()) return;

  const Millis wait = container.config.recycle.empty;
  require(wait > 0ms && container.count_is_known && world_.now() >= container.last_not_empty + wait,
          "a game was stopped in a match that was not known to have run empty");
  ++totals_.emptied;
}

}  // namespace fleet::test
