#include "service/fleet/matching.h"

#include <algorithm>

#include "config/config.h"

namespace fleet::service {

namespace {

// A run's cost grows with its input, and so does the rest after it, which keeps the loop free for everything else.
constexpr size_t kInputsPerMillisecondOfRest = 100;
constexpr Millis kDemandRenewal = 60s;

}  // namespace

Matching::Matching(Context& context, Cluster& cluster, Directives& directives, Attempts& attempts, Tickets& tickets)
    : context_(context), cluster_(cluster), directives_(directives), attempts_(attempts), tickets_(tickets) {
  tickets.on_queued([this](const std::string& app) { schedule(app, context_.now()); });
  context.fleets.on_change([this](const std::string& app) {
    if (!tickets_.queued(app).empty()) schedule(app, context_.now());
  });
  const Task run_all = [this] {
    for (const auto& [app, state] : apps_) schedule(app, context_.now());
  };
  cluster.on_change(run_all);
  context.store.on_available(run_all);
}

void Matching::schedule(const std::string& app, Time time) {
  App& state = state_of(app);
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
  if (!cluster_.leads(app)) return;
  const Time now = context_.now();
  App& state = state_of(app);
  std::vector<const matchmaker::Ticket*> waiting;
  for (const auto& [id, ticket] : tickets_.queued(app)) {
    if (!state.claiming.contains(id)) waiting.push_back(&ticket);
  }
  std::ranges::stable_sort(
      waiting, {}, [](const matchmaker::Ticket* ticket) { return std::pair{ticket->created_at, ticket->arrival}; });
  const std::vector<matchmaker::Host> hosts = waiting.empty() ? std::vector<matchmaker::Host>() : hosts_of(app);
  state.rests_until = now + Millis((waiting.size() + hosts.size()) / kInputsPerMillisecondOfRest);

  const matchmaker::Plan plan = matchmaker::plan(waiting, hosts, now);
  for (const matchmaker::Match& match : plan.matches) start(app, match);
  report_demand(app, plan.servers_wanted);
  schedule(app, std::min(plan.reconsider_at, plan.servers_wanted > 0 ? now + kDemandRenewal : kNever));
}

void Matching::start(const std::string& app, const matchmaker::Match& match) {
  const AllocationId id(context_.random.uuid());
  const Server& server = context_.fleets[app].servers().at(match.host->identity->id);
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

  RawJson context{match.context().dump()};
  wire::Request request =
      match.backfill
          ? wire::Request(wire::Backfill{id, match.host->joinable->session, match.players(), std::move(context)})
          : wire::Allocate{id, attempt.claims, std::move(context), attempt.is_private};
  Transaction claim;
  tickets_.add_claim(app, attempt, claim);
  state_of(app).claiming.insert(attempt.tickets.begin(), attempt.tickets.end());

  const Key key = Tickets::attempt_key(app, id.str());
  Attempts::Over over = [this, app, tickets = attempt.tickets,
                         server = attempt.server](const std::optional<Error>& refusal) {
    App& state = state_of(app);
    for (const TicketId& ticket : tickets) state.claiming.erase(ticket);
    if (refusal) state.refusing[server] = context_.now() + kRefusalRest;
    schedule(app, context_.now());
  };
  attempts_.begin(key, std::move(attempt), std::move(request), std::move(claim));
  attempts_.await(key, kNever, std::move(over));
}

void Matching::report_demand(const std::string& app, int64_t servers) {
  App& state = state_of(app);
  const bool changed =
      servers != state.servers_wanted || servers != directives_.desired(app, Directives::Asker::matchmaker).integer();
  if (!changed && (servers == 0 || context_.now() < state.wanted_at + kDemandRenewal)) return;
  state.servers_wanted = servers;
  state.wanted_at = context_.now();
  context_.store.commit(Directives::save_desired(app, Directives::Asker::matchmaker, servers), nullptr);
}

}  // namespace fleet::service
