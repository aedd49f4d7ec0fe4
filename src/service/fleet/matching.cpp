#include "service/fleet/matching.h"

#include <algorithm>

#include "config/config.h"

namespace fleet::service {

namespace {

// A run's cost grows with its input, and so does the rest after it, which keeps the loop free for everything else.
constexpr size_t kInputsPerMillisecondOfRest = 100;
constexpr Millis kDemandRenewal = 60s;

}  // namespace

Matching::Matching(Context& context, Cluster& cluster, Directives& directives, Attempts& attempts, Tickets& tickets,
                   Demand& demand)
    : context_(context),
      cluster_(cluster),
      directives_(directives),
      attempts_(attempts),
      tickets_(tickets),
      demand_(demand) {
  tickets.on_queued([this](const std::string& app) { schedule(app, context_.now()); });
  const auto run_if_queued = [this](const std::string& app, const auto&...) {
    if (!tickets_.queued(app).empty()) schedule(app, context_.now());
  };
  context.fleets.on_change(run_if_queued);
  demand.on_offers(run_if_queued);
  const Task run_all = [this] {
    for (const auto& [app, state] : apps_) schedule(app, context_.now());
  };
  cluster.on_change(run_all);
  context.store.on_available(run_all);
}

void Matching::schedule(const std::string& app, Time time) {
  App& state = state_of(app);
  if (state.round) return static_cast<void>(state.next_round = std::min(state.next_round, time));
  time = std::max(time, state.rests_until);
  if (time < state.timer.due()) state.timer.at(time, [this, app] { run(app); });
}

std::vector<matchmaker::Host> Matching::hosts_of(const std::string& app) {
  const Time now = context_.now();
  const Index& index = context_.fleets[app];
  std::map<ServerId, Time>& refusing = state_of(app).refusing;
  std::erase_if(refusing, [&](const auto& entry) { return entry.second <= now; });

  std::vector<matchmaker::Host> hosts;
  const auto add = [&](const Server& server) {
    if (const auto resting = refusing.find(server.identity.id); resting != refusing.end()) {
      return schedule(app, resting->second);
    }
    const wire::JoinableStatus* joinable = server.joinable(now);
    if (joinable != nullptr && attempts_.is_in_doubt({app, server.identity.id}, joinable->record.session)) {
      schedule(app, now + kRefusalRest);
      joinable = nullptr;
    }
    hosts.push_back({&server.identity, &server.status.meta, server.location(), server.free(config::kSessions),
                     joinable != nullptr ? &joinable->record : nullptr, server.open_seats(now),
                     server.free(config::kPlayers), server.status.last_resort, server.is_private()});
  };
  for (const Server* server : index.with_room(config::kSessions)) add(*server);
  for (const ServerId& id : index.joinable()) {
    if (const Server& server = index.servers().at(id); server.free(config::kSessions) == 0) add(server);
  }
  return hosts;
}

void Matching::run(const std::string& app) {
  if (!cluster_.leads(app)) return demand_.set_unplaced(app, {});
  App& state = state_of(app);
  const size_t tickets = tickets_.queued(app).size();
  std::vector<matchmaker::Host> hosts = tickets == 0 ? std::vector<matchmaker::Host>() : hosts_of(app);

  state.next_round = state.timer.due();
  state.timer.cancel();
  Round& round = state.round.emplace(Round::Inputs{context_.now(), tickets_.queue(app).freeze(), state.claiming,
                                                   std::move(hosts), demand_.offers(app)});
  if (context_.aside.run && tickets >= context_.aside.from_tickets) {
    round.copy_all_hosts();
    return context_.aside.run([&round] { round.work(); }, [this, app] { carry_out(app); });
  }
  round.work();
  round.copy_chosen_hosts();
  carry_out(app);
}

void Matching::carry_out(const std::string& app) {
  const Round& round = *state_of(app).round;
  demand_.set_unplaced(app, round.unplaced());  // First, or the scaler would see a match twice.
  context_.slices.run(
      [this, app, &matches = round.plan().matches, next = size_t{0}]() mutable {
        if (next == matches.size() || !cluster_.leads(app)) return false;
        start(app, matches[next++]);
        return true;
      },
      [this, app] { end_round(app); });
}

void Matching::end_round(const std::string& app) {
  App& state = state_of(app);
  const matchmaker::Plan& plan = state.round->plan();
  if (cluster_.leads(app)) report_demand(app, plan);
  state.rests_until = context_.now() + Millis(state.round->size() / kInputsPerMillisecondOfRest);
  // Anyone may queue tickets that never match, so with many of theirs a run that finds nothing is not soon repeated.
  if (plan.matches.empty()) state.rests_until += std::min<Millis>(Millis(tickets_.queue(app).from_players() / 2), 1s);
  const Time renewal = plan.servers_wanted > 0 ? context_.now() + kDemandRenewal : kNever;
  const Time next = std::min({state.next_round, plan.reconsider_at, renewal});
  state.round.reset();
  schedule(app, next);
}

// The plan may be some turns old.
bool Matching::still_fits(const std::string& app, const matchmaker::Match& match, const Server& server) const {
  const auto is_unchanged = [&](const matchmaker::Ticket* ticket) {
    return tickets_.queue(app).holds(*ticket) && ticket->latency.allows(server.location()) &&
           ticket->filters.admit(server.identity.version, server.status.meta);
  };
  if (!server.in_rotation() || !std::ranges::all_of(match.tickets, is_unchanged)) return false;
  if (!match.backfill) return server.free(config::kSessions) > 0;
  const AllocationId& session = match.host->joinable->session;
  return server.open_seats(context_.now()) >= match.players() && server.status.joinable->record.session == session &&
         !attempts_.is_in_doubt({app, server.identity.id}, session);
}

// The plan's, unless a canary's share sends this match, or has sent an earlier one, to a server like it.
const Server* Matching::server_for(const std::string& app, const matchmaker::Match& match) {
  const Index& fleet = context_.fleets[app];
  const Server* server = fleet.find(match.host->identity->id);
  if (server == nullptr || match.backfill || server->standing.canary_percent == 0) return server;
  const matchmaker::Filters& filters = match.tickets.front()->filters;
  const auto find = [&](const Index::Test& test) {
    return fleet.pick({{std::string(config::kSessions), 1}}, filters, {}, test);
  };
  if (server->free(config::kSessions) == 0) {
    server = find([taken = server](const Server& other) {
      return other.standing.deployment == taken->standing.deployment && other.location() == taken->location();
    });
  }
  return server == nullptr || !filters.version.empty() ? server : context_.canaries.steer(app, server, find);
}

void Matching::start(const std::string& app, const matchmaker::Match& match) {
  const Server* chosen = server_for(app, match);
  if (chosen == nullptr || !still_fits(app, match, *chosen)) return schedule(app, context_.now() + kRefusalRest);
  const Server& server = *chosen;
  const AllocationId id(context_.random.uuid());
  Attempt attempt{.id = id.str(),
                  .server = server.identity.id,
                  .answer = server.endpoint(),
                  .replay_for = Attempts::kAbandonAfter,
                  .is_private = !match.backfill && match.is_private()};
  attempt.claims[std::string(match.backfill ? config::kPlayers : config::kSessions)] =
      match.backfill ? match.players() : 1;
  attempt.answer.merge({{"allocationId", id},
                        {"backfill", match.backfill},
                        {"location", Json::or_null(std::string(server.location()))}});
  if (const int64_t seats = server.counter(config::kPlayers).capacity; seats < match.tickets.front()->session_size) {
    attempt.answer.add("too_few_seats", seats);
  }
  for (const matchmaker::Ticket* ticket : match.tickets) attempt.tickets.push_back(ticket->id);

  const std::vector<int64_t> teams = match.teams();
  if (!teams.empty()) attempt.answer.add("teams", teams);
  RawJson context{match.context(teams).dump()};
  wire::Request request =
      match.backfill
          ? wire::Request(wire::Backfill{id, match.host->joinable->session, match.players(), std::move(context)})
          : wire::Allocate{id, attempt.claims, std::move(context), attempt.is_private};
  Transaction claim;
  tickets_.add_claim(app, attempt, claim);
  state_of(app).claiming.insert(attempt.tickets.begin(), attempt.tickets.end());

  const Key key = Tickets::attempt_key(app, id.str());
  Attempts::Over over = [this, app, tickets = attempt.tickets, server = attempt.server,
                         is_backfill = match.backfill](const std::optional<Error>& refusal) {
    App& state = state_of(app);
    for (const TicketId& ticket : tickets) state.claiming.erase(ticket);
    if (refusal) state.refusing[server] = context_.now() + kRefusalRest;
    if (refusal && is_backfill) {
      context_.store.commit(
          Transaction().put(refusal_key(app, server), {{"reason", refusal->code}, {"at", context_.now()}}, 300s),
          nullptr);
    }
    schedule(app, context_.now());
  };
  attempts_.begin(key, std::move(attempt), std::move(request), std::move(claim));
  attempts_.await(key, kNever, std::move(over));
}

void Matching::report_demand(const std::string& app, const matchmaker::Plan& plan) {
  App& state = state_of(app);
  const int64_t servers = plan.servers_wanted;
  const Json by_location = plan.wanted_by_location;
  const bool changed = servers != state.servers_wanted ||
                       servers != directives_.desired(app, Directives::Asker::matchmaker).integer() ||
                       (servers > 0 && by_location != directives_.desired_by_location(app));
  if (!changed && (servers == 0 || context_.now() < state.wanted_at + kDemandRenewal)) return;
  state.servers_wanted = servers;
  state.wanted_at = context_.now();
  context_.store.commit(Directives::save_demand(app, servers, by_location), nullptr);
}

}  // namespace fleet::service
