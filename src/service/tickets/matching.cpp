#include "service/tickets/matching.h"

#include <algorithm>

#include "config/config.h"

namespace fleet::service {

namespace {

// Listing the hosts costs the loop more as there are more of them, and so the cooldown after it is longer.
constexpr size_t kHostsPerMillisecondOfCooldown = 100;
constexpr Millis kDemandRenewal = 60s;

}  // namespace

Matching::Matching(Context& context, Instances& instances, AppSettings& app_settings, AllocationClaims& claims,
                   Tickets& tickets, Demand& demand)
    : context_(context),
      instances_(instances),
      app_settings_(app_settings),
      claims_(claims),
      tickets_(tickets),
      demand_(demand) {
  tickets.on_queued([this](const std::string& app, matchmaker::SharedTicket ticket, bool is_queued) {
    tell_matchmaker(app, std::move(ticket), is_queued);
    schedule(app, context_.now());
  });
  context.fleets.on_change([this](const std::string& app, const ServerId& server) {
    App& state = state_of(app);
    state.hosts.forget(server);
    state.hosts_stale_at = Time();
    schedule_new_hosts(app);
  });
  demand.on_offers([this](const std::string& app) {
    state_of(app).changes.offers = demand_.offers(app);
    state_of(app).hosts_stale_at = Time();  // They say which canaries are spared.
    if (!tickets_.queued(app).empty()) schedule(app, context_.now());
  });
  const Task run_all = [this] {
    for (const auto& [app, state] : apps_) schedule(app, context_.now());
  };
  instances.on_change(run_all);
  context.store.on_available(run_all);
}

void Matching::schedule(const std::string& app, Time time) {
  App& state = state_of(app);
  if (state.is_in_turn) {
    state.next_turn = std::min(state.next_turn, time);
  } else if (time < state.timer.due()) {
    state.timer.at(time, [this, app] { run_turn(app); });
  }
}

void Matching::tell_matchmaker(const std::string& app, matchmaker::SharedTicket ticket, bool is_waiting) {
  App& state = state_of(app);
  if (!state.matchmaker || (is_waiting && state.claiming.contains(ticket->id))) return;
  state.changes.tickets.push_back({std::move(ticket), is_waiting});
}

// The matchmaker forgets a ticket when it puts it in a match, so it must hear of one that is still queued after all.
void Matching::give_back(const std::string& app, const TicketId& id) {
  if (auto ticket = tickets_.queue(app).find(id)) tell_matchmaker(app, std::move(ticket), true);
}

void Matching::schedule_new_hosts(const std::string& app) {
  const App& state = state_of(app);
  if (tickets_.queued(app).empty()) return;
  schedule(app, std::max({state.hosts_stale_at, state.hosts_cooldown_until, context_.now()}));
}

Canaries::SharedOffer Matching::instead_of(const std::string& app, const Server& server) {
  Canaries::SharedOffer offer = context_.canaries.instead_of(app, server);
  if (!offer) return nullptr;
  const auto& spared = state_of(app).canary_spared_until;
  const auto until = spared.find(offer->pool.deployment);
  return until == spared.end() || context_.now() < until->second ? offer : nullptr;
}

void Matching::time_spared_canaries(const std::string& app, const Waiting& unplaced) {
  App& state = state_of(app);
  const auto earlier = std::exchange(state.canary_spared_until, {});
  for (const auto& [pool, matches] : unplaced) {
    const auto known = earlier.find(pool.deployment);
    const Time until = known == earlier.end() ? context_.now() + Demand::kLongestWait : known->second;
    state.canary_spared_until[pool.deployment] = until;
    if (until > context_.now()) state.hosts_stale_at = std::min(state.hosts_stale_at, until);
  }
}

matchmaker::SharedHosts Matching::list_hosts(const std::string& app) {
  const Time now = context_.now();
  const ServerIndex& index = context_.fleets[app];
  App& state = state_of(app);
  std::erase_if(state.refusing, [&](const auto& entry) { return entry.second <= now; });

  state.hosts_stale_at = kNever;
  const auto stale_by = [&](Time time) { state.hosts_stale_at = std::min(state.hosts_stale_at, time); };
  for (const auto& [deployment, until] : state.canary_spared_until) {
    if (until > now) stale_by(until);
  }
  const auto list = [&](const Server& server) {
    if (const auto cooling = state.refusing.find(server.identity.id); cooling != state.refusing.end()) {
      return stale_by(cooling->second);
    }
    const wire::JoinableStatus* joinable = server.joinable(now);
    const bool is_in_doubt =
        joinable != nullptr && claims_.is_in_doubt({app, server.identity.id}, joinable->record.session);
    if (is_in_doubt) stale_by(now + kRefusalCooldown);
    if (joinable != nullptr) stale_by(server.updated_at + joinable->record.ttl);
    state.hosts.list(server, joinable != nullptr && !is_in_doubt, instead_of(app, server), now);
  };
  for (const Server* server : index.with_room(config::kSessions)) list(*server);
  for (const ServerId& id : index.joinable()) {
    if (const Server& server = index.servers().at(id); server.free(config::kSessions) == 0) list(server);
  }
  matchmaker::SharedHosts hosts = state.hosts.take_list();
  state.hosts_cooldown_until = now + Millis(hosts->size() / kHostsPerMillisecondOfCooldown);
  return hosts;
}

void Matching::run_turn(const std::string& app) {
  App& state = state_of(app);
  if (!instances_.leads(app)) {
    state.matchmaker.reset();
    state.changes = {};
    state.canary_spared_until.clear();
    return demand_.set_unplaced(app, {});
  }
  if (!state.matchmaker) {
    state.matchmaker = std::make_unique<matchmaker::Matchmaker>();
    state.changes.offers = demand_.offers(app);
    state.hosts_stale_at = state.hosts_cooldown_until = Time();
    for (const matchmaker::Ticket* ticket : tickets_.queue(app).by_age()) give_back(app, ticket->id);
  }
  const Time now = context_.now();
  if (!tickets_.queued(app).empty() && now >= std::max(state.hosts_stale_at, state.hosts_cooldown_until)) {
    state.changes.hosts = list_hosts(app);
  }

  state.is_in_turn = true;
  state.next_turn = kNever;
  auto changes = std::make_shared<matchmaker::Changes>(std::exchange(state.changes, {}));
  Task work = [&state, changes, now] { state.plan = state.matchmaker->turn(std::move(*changes), now); };
  if (context_.worker.run) return context_.worker.run(std::move(work), [this, app] { carry_out(app); });
  work();
  carry_out(app);
}

void Matching::carry_out(const std::string& app) {
  App& state = state_of(app);
  // First, or the planner would see a match twice.
  if (state.plan.unmet) demand_.set_unplaced(app, state.plan.unmet->by_pool);
  context_.slicer.run(
      [this, app, &state, next = size_t{0}]() mutable {
        if (next == state.plan.matches.size()) return false;
        const matchmaker::Match& match = state.plan.matches[next++];
        const Server* server = instances_.leads(app) ? server_for(app, match) : nullptr;
        if (server != nullptr && still_fits(app, match, *server)) {
          start(app, match, *server);
          return true;
        }
        for (const matchmaker::Ticket* ticket : match.tickets) give_back(app, ticket->id);
        state.hosts_stale_at = Time();  // The matchmaker has counted that server's room as taken.
        return true;
      },
      [this, app] { end_turn(app); });
}

void Matching::end_turn(const std::string& app) {
  App& state = state_of(app);
  const matchmaker::TurnResult plan = std::exchange(state.plan, {});
  if (plan.unmet) time_spared_canaries(app, plan.unmet->by_pool);
  if (plan.unmet && instances_.leads(app)) report_demand(app, *plan.unmet);
  const Time renewal = state.servers_wanted > 0 ? context_.now() + kDemandRenewal : kNever;
  state.is_in_turn = false;
  schedule(app, std::min({state.next_turn, plan.next_turn_at, renewal}));
  schedule_new_hosts(app);
}

// The plan may be some turns old.
bool Matching::still_fits(const std::string& app, const matchmaker::Match& match, const Server& server) const {
  const auto is_unchanged = [&](const matchmaker::Ticket* ticket) {
    return tickets_.queue(app).find(ticket->id).get() == ticket && ticket->latency.allows(server.location()) &&
           passes(server, ticket->filters);
  };
  if (!server.in_rotation() || !std::ranges::all_of(match.tickets, is_unchanged)) return false;
  if (!match.backfill) return server.free(config::kSessions) > 0;
  const AllocationId& session = match.host->joinable->session;
  return server.open_seats(context_.now()) >= match.players() && server.status.joinable->record.session == session &&
         !claims_.is_in_doubt({app, server.identity.id}, session);
}

// The plan's server, or one as good in the same location if that has been taken meanwhile. A canary's share may then
// send the match to the other revision.
const Server* Matching::server_for(const std::string& app, const matchmaker::Match& match) {
  const ServerIndex& fleet = context_.fleets[app];
  const matchmaker::Host& host = *match.host;
  const Server* server = fleet.find(host.identity->id);
  const auto& refusing = state_of(app).refusing;
  if (server != nullptr && refusing.contains(server->identity.id)) server = nullptr;
  if (match.backfill) return server;
  matchmaker::Filters filters = match.tickets.front()->filters;
  if (!host.location.empty()) filters.meta["location"] = host.location;
  const auto find = [&](const ServerIndex::Test& test) {
    return fleet.pick({{std::string(config::kSessions), 1}}, filters, {}, test);
  };
  const auto is_spared = [&](const Server& one) { return matchmaker::waits_for(instead_of(app, one).get(), filters); };
  if (server == nullptr || !server->in_rotation() || server->free(config::kSessions) == 0 || is_spared(*server)) {
    const int64_t seats = std::min(host.free_seats, match.tickets.front()->session_size);
    server = find([&, taken = server](const Server& other) {
      return other.location() == host.location && other.free(config::kPlayers) >= seats &&
             (host.last_resort || !other.status.last_resort) && !refusing.contains(other.identity.id) &&
             !is_spared(other) &&
             (taken == nullptr || other.deployment_info.deployment == taken->deployment_info.deployment);
    });
  }
  return server == nullptr || !filters.version.empty() ? server : context_.canaries.steer(app, server, find);
}

void Matching::start(const std::string& app, const matchmaker::Match& match, const Server& server) {
  const AllocationId id(context_.random.uuid());
  TicketMatch placed{.endpoint = server.endpoint(),
                     .id = id,
                     .is_backfill = match.backfill,
                     .joins = match.backfill ? match.host->joinable->session : AllocationId(),
                     .location = std::string(server.location()),
                     .teams = match.teams};
  if (const int64_t seats = server.counter(config::kPlayers).capacity; seats < match.tickets.front()->session_size) {
    placed.too_few_seats = seats;
  }
  RawJson context{match.context().dump()};
  if (server.status.has_player_sessions) {
    placed.player_sessions = wire::make_player_sessions(wire::players_in(context), context_.random);
  }
  AllocationClaim claim{.id = id.str(),
                        .server = server.identity.id,
                        .answer = encode(placed),
                        .replay_for = AllocationClaims::kAbandonAfter,
                        .is_private = !match.backfill && match.is_private()};
  claim.amounts[std::string(match.backfill ? config::kPlayers : config::kSessions)] =
      match.backfill ? match.players() : 1;
  for (const matchmaker::Ticket* ticket : match.tickets) claim.tickets.push_back(ticket->id);

  wire::Request request =
      match.backfill ? wire::Request(wire::Backfill{id, match.host->joinable->session, match.players(),
                                                    std::move(context), placed.player_sessions})
                     : wire::Allocate{id, claim.amounts, std::move(context), claim.is_private, placed.player_sessions};
  Transaction writes;
  tickets_.add_claim(app, claim, writes);
  state_of(app).claiming.insert(claim.tickets.begin(), claim.tickets.end());
  if (!server.deployment_info.is_canary) state_of(app).canary_spared_until.erase(server.deployment_info.deployment);

  const Key key = Tickets::claim_key(app, id.str());
  AllocationClaims::Over over = [this, app, tickets = claim.tickets, server = claim.server,
                                 is_backfill = match.backfill](const std::optional<Error>& refusal) {
    App& state = state_of(app);
    for (const TicketId& ticket : tickets) {
      state.claiming.erase(ticket);
      give_back(app, ticket);
    }
    if (refusal) {
      state.refusing[server] = context_.now() + kRefusalCooldown;
      state.hosts_stale_at = Time();
    }
    if (refusal && is_backfill && refusal->code != lost().code) {
      const Key record = schema::kBackfillRefusals.key(app, server.str());
      schema::kBackfillRefusals.save(context_.store, record, {std::string(refusal->code.str()), context_.now()});
    }
    schedule(app, context_.now());
  };
  claims_.begin(key, std::move(claim), std::move(request), std::move(writes));
  claims_.await(key, kNever, std::move(over));
}

void Matching::report_demand(const std::string& app, const matchmaker::UnmetDemand& unmet) {
  App& state = state_of(app);
  const int64_t servers = unmet.servers;
  const bool changed = servers != state.servers_wanted ||
                       servers != app_settings_.desired(app, AppSettings::Source::matchmaker).value_or(0) ||
                       (servers > 0 && unmet.by_location != app_settings_.desired_by_location(app));
  if (!changed && (servers == 0 || context_.now() < state.wanted_at + kDemandRenewal)) return;
  state.servers_wanted = servers;
  state.wanted_at = context_.now();
  context_.store.commit(AppSettings::save_demand(app, servers, unmet.by_location), nullptr);
}

}  // namespace fleet::service
