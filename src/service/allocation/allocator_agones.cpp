// Agones's allocation request, as tries for the allocator.

#include <algorithm>

#include "config/config.h"
#include "service/allocation/allocator.h"

namespace fleet::service {

namespace {

constexpr size_t kMaxRefusals = 32;
constexpr int kMaxWaitsByChoice = 4;
constexpr Millis kUnkeyedLifetime = 30s;  // Only until its one caller has read it.

Json describe_for_agones(const Server& server) {
  const std::string& address = server.identity.address;
  return {{"gameServerName", server.identity.id},
          {"ports", encode(server.endpoint().ports)},
          {"address", address},
          {"addresses", Json::array().push({{"type", wire::address_type(address)}, {"address", address}})},
          {"nodeName", address},
          {"source", "local"}};
}

wire::Meta exact_labels_of(const wire::Selector& selector) {
  wire::Meta labels;
  for (const wire::LabelFilter& filter : selector.labels) {
    if (filter.op == wire::LabelFilter::Op::in && filter.values.size() == 1) labels[filter.key] = filter.values.front();
  }
  return labels;
}

bool is_meant_for(const Server& server, const wire::Selector& selector) {
  return !server.deployment_info.needs_version ||
         matchmaker::Filters{.meta = exact_labels_of(selector)}.name(server.identity.version);
}

}  // namespace

struct Allocator::AgonesSearch {
  AgonesRequest agones_request;
  Millis replay_for;
  std::set<std::pair<const wire::Selector*, ServerId>> asked;  // One that refuses a selector may yet fit the next.
  int waits = 0;
};

void Allocator::allocate_as_agones(const std::string& app, const std::string& key, AgonesRequest agones_request,
                                   Caller caller) {
  const auto search = std::make_shared<AgonesSearch>(
      AgonesSearch{std::move(agones_request), key.empty() ? kUnkeyedLifetime : kReplayWindow});
  const auto choose = [this, search](const PendingCall& call) { return choose_for(*search, call); };
  start({.key = claim_key(app, "wish:", key), .choose = choose, .caller = std::move(caller)});
}

// A session of which nobody has been told may still be ended, and with it the match of whoever had joined.
AllocationId Allocator::session_to_join(const std::string& app, const Server& server) const {
  for (const wire::SessionStatus& session : server.status.sessions) {
    if (!claims_.is_in_doubt({app, server.identity.id}, session.id)) return session.id;
  }
  return {};
}

Result<Allocator::Candidate> Allocator::choose_for(AgonesSearch& search, const PendingCall& call) {
  const std::string& app = call.key.app;
  const bool was_too_large = call.last_refusal && call.last_refusal->code == "too_large";
  if (search.asked.size() >= kMaxRefusals) {
    return was_too_large ? *call.last_refusal : Error{"other requests took each server first; try again", "contention"};
  }
  for (const bool cautious : {true, false}) {
    // Waiting for a session that is starting packs a burst onto it, instead of taking a server for each request.
    const bool may_wait = !cautious || search.waits < kMaxWaitsByChoice;
    for (const wire::Selector& selector : search.agones_request.selectors) {
      const auto usable = [&](const Server& server) {
        if (search.asked.contains({&selector, server.identity.id}) || !is_meant_for(server, selector)) return false;
        return !selector.wants_allocated || !session_to_join(app, server).empty() ||
               (may_wait && claims_.starting_session({app, server.identity.id}));
      };
      const auto best_of = [&](const ServerIndex::Test& test) {
        return search.agones_request.best_fit(
            context_.fleets[app], selector, cautious, context_.random,
            [&](const Server& server) { return (!test || test(server)) && usable(server); });
      };
      const Server* server = best_of(nullptr);
      if (server == nullptr) continue;
      if (!selector.wants_allocated) server = context_.canaries.steer(app, server, best_of);
      return candidate_on(*server, selector, search, app);
    }
  }
  if (was_too_large) return *call.last_refusal;
  const auto& selectors = search.agones_request.selectors;
  const auto fresh = std::ranges::find(selectors, false, &wire::Selector::wants_allocated);
  if (fresh != selectors.end()) demand_.note_refusal(app, {.filters = {.meta = exact_labels_of(*fresh)}});
  return Error{"there is no available GameServer to allocate", "no_capacity"};
}

Allocator::Candidate Allocator::candidate_on(const Server& server, const wire::Selector& selector, AgonesSearch& search,
                                             const std::string& app) {
  const AllocationId joins = selector.wants_allocated ? session_to_join(app, server) : AllocationId();
  if (selector.wants_allocated && joins.empty()) {
    ++search.waits;
    return {.wait_for = claims_.starting_session({app, server.identity.id})};
  }
  search.asked.emplace(&selector, server.identity.id);
  const AllocationId id(context_.random.uuid());
  wire::Claims claims = search.agones_request.actions.claims();
  if (joins.empty()) claims.emplace(config::kSessions, 1);
  return {{.id = id.str(),
           .server = server.identity.id,
           .amounts = std::move(claims),
           .answer = describe_for_agones(server),
           .replay_for = search.replay_for,
           .needs_receipt = true},
          wire::Select{id, joins, selector, search.agones_request.actions}};
}

}  // namespace fleet::service
