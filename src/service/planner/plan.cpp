#include "service/planner/plan.h"

#include "base/text.h"
#include "service/planner/machine_upkeep.h"
#include "service/planner/placement.h"
#include "service/planner/replacement.h"
#include "service/planner/rollout.h"
#include "service/planner/room_needs.h"
#include "service/planner/sharing.h"
#include "service/planner/upkeep.h"

namespace fleet::planner {

namespace {

// What the deployments of one plan share.
struct PlanContext {
  const FleetState& fleet;
  const matchmaker::Waiting& waiting;
  Plan& plan;
  PlanClock& clock;
  Placement placement;
  Peaks earlier;
  Peaks& peaks;  // What no pool moves here from `earlier` is forgotten.
  Forecasts earlier_forecasts;
  Forecasts& forecasts;  // Likewise.
  std::vector<Pool*> pools;
  std::vector<const Replica*> leavers;  // That are within reach.
};

// One deployment, through the steps of a plan.
struct GroupPlan {
  GroupPlan(const DeploymentState& its_group, PlanContext& context)
      : group(its_group),
        status(context.plan.statuses[its_group.deployment->name]),
        rollout(context.fleet, its_group, context.clock),
        backoff(its_group, context.clock) {}

  const DeploymentState& group;
  DeploymentStatus& status;
  Rollout rollout;
  FailureBackoff backoff;
  wire::ByName<Pool> pools;
};

void count_in(DeploymentStatus& status, const Replica& replica, ReplicaState state) {
  ++status.servers[{replica.launch.role.revision, replica.launch.location}][static_cast<size_t>(state)];
}

// Starts what sizing finds missing, as far as the rollout allows and placement has room, and says what stops the rest.
void start_missing(Pool& pool, ReplicaSet& set, DeploymentStatus& status, PlanContext& context) {
  Plan& plan = context.plan;
  const int64_t missing = count_missing(pool, set, set.all());
  const Allowance allowance = allowance_for(pool, set);
  const int64_t started =
      context.placement.place(pool, set, pool.location, std::min(missing, allowance.starts), context.clock.now(), plan);
  if (started >= missing || plan.starts.size() == kMaxStartsInAPlan) return;

  Placement::Shortage shortage{.is_lack_of_room = true};
  if (started < allowance.starts) {
    shortage = context.placement.explain(pool, set);
  } else if (started >= allowance.below_max && pool.failing == nullptr) {
    shortage.words = cat("it is at its max of ", pool.scale.max, pool.location.empty() ? "" : " in ", pool.location);
  }
  if (set.revision->is_lost) return status.add_condition("no more can start of the revision that the store has lost");
  const bool awaits_surge = started >= allowance.starts && started < allowance.below_max;
  if (!awaits_surge) status.locations[pool.location].missing += missing - started;
  if (&set == &pool.previous && !shortage.words.empty()) {
    shortage.words = cat("for version ", set.revision->server_template.version, ", ", shortage.words);
  }
  status.add_condition(shortage.words);
  if ((shortage.is_lack_of_room || shortage.needs_untried_place) && set.starting == 0 && pool.leaving_idle == 0) {
    make_way(pool, set, plan, shortage.needs_untried_place);
  }
}

AutoBuffer forecast_buffer(const DeploymentState& group, const Pool& pool, PlanContext& context) {
  const Forecasts::key_type key{pool.deployment.name, pool.location, pool.scale.counter};
  Forecast& forecast = context.forecasts[key] = context.earlier_forecasts[key];
  int64_t waiting = 0;
  for (const ReplicaSet* set : {&pool.serving, &pool.candidate}) {
    for (const auto& [location, matches] : set->waiting) waiting += matches;
  }
  const auto traffic = group.traffic.find(pool.location);
  forecast.update(traffic == group.traffic.end() ? Traffic() : traffic->second, waiting, pool.used,
                  context.clock.now());
  const AutoBuffer buffer = forecast.buffer(group.start_times.usual(), pool.scale.no_wait_percent);
  const bool may_shrink = buffer.room > pool.scale.min_ready || !context.fleet.machines().empty();
  if (may_shrink) context.clock.plan_again_at(context.clock.now() + Forecast::kPeriod);
  return buffer;
}

void size_pool(const DeploymentState& group, Pool& pool, DeploymentStatus& status, PlanContext& context) {
  DeploymentStatus::Location& figures = status.locations[pool.location];
  add_waiting_matches(pool, context.waiting);
  if (pool.scale.is_auto) figures.forecast = forecast_buffer(group, pool, context);
  figures.buffer = std::max(pool.scale.buffer(pool.used), figures.forecast ? figures.forecast->room : 0);
  if (figures.forecast) {
    pool.unproven_room = figures.buffer - std::max(pool.scale.min_ready, figures.forecast->proven_room);
  }
  add_buffer_and_floors(pool, figures.buffer);
  figures.wanted = pool.wanted;
  figures.is_at_max = pool.in_use >= pool.scale.max;
  for (const ReplicaSet* set : pool.sets()) {
    for (const auto& [location, matches] : set->waiting) figures.waiting += matches;
  }
  const std::vector<PoolEntry> outdated = pool.outdated;
  withdraw_replaced(pool, context.plan);
  for (const PoolEntry& entry : outdated) {
    if (context.plan.withdraws(*entry.replica)) context.leavers.push_back(entry.replica);
  }
  context.pools.push_back(&pool);
}

void make_offers(PlanContext& context) {
  for (const Replica* leaver : context.leavers) {
    if (!leaver->report.in_use) context.placement.offer_room_of(*leaver);
  }
  for (const Pool* pool : context.pools) {
    for (const ReplicaSet* set : {&pool->previous, &pool->serving}) {
      for (const PoolEntry& entry : set->entries) {
        if (entry.state == ReplicaState::ready && is_spare(*set, entry)) {
          context.placement.offer_room_of(*entry.replica);
        }
      }
    }
  }
  for (const Pool* pool : context.pools) {
    for (const ReplicaSet* set : {&pool->serving, &pool->candidate, &pool->previous}) {
      if (set->revision != nullptr) context.placement.offer(*pool, *set, context.plan);
    }
  }
  if (context.fleet.machine_groups().empty()) return;
  // A match that finds no room waits at the first offer that suits it, and there more can be had.
  std::ranges::stable_partition(context.plan.offers, [&](const matchmaker::Offer& offer) {
    const Deployment& deployment = *context.fleet.find_deployment(offer.pool.deployment);
    return context.placement.can_rent_in(offer.pool.location, *deployment.find(offer.pool.revision));
  });
}

// A trial goes before even the matches that wait, or they would take each slot that an old server frees for it.
void start_trials(PlanContext& context) {
  for (Pool* pool : context.pools) {
    ReplicaSet& set = pool->candidate;
    if (set.revision == nullptr || !set.entries.empty() || allowance_for(*pool, set).starts <= 0) continue;
    context.placement.place(*pool, set, pool->location, 1, context.clock.now(), context.plan);
  }
}

// Several old servers may be making way for one larger successor, and they do not leave at the same moment.
void hold_back_for_successors(PlanContext& context) {
  for (const Pool* pool : context.pools) {
    const ReplicaSet& newest = pool->candidate.revision != nullptr ? pool->candidate : pool->serving;
    if (!pool->is_replacing || newest.starting > 0 || newest.revision->needs.size() == wire::Size()) continue;
    context.placement.hold_back_for(*pool, *newest.revision, context.leavers);
  }
}

void resize_pool(Pool& pool, DeploymentStatus& status, PlanContext& context) {
  Plan& plan = context.plan;
  if (pool.failing != nullptr) status.add_condition(context.fleet.describe_failure(*pool.failing));
  for (ReplicaSet* set : pool.sets()) {
    start_missing(pool, *set, status, context);
    context.placement.leave_slow_places(pool, *set, plan);
    make_way_for_unscheduled(pool, *set, plan, context.clock);
  }
  for (ReplicaSet* set : pool.sets()) {
    const matchmaker::PoolKey key{pool.deployment.name, set->revision->number, pool.location};
    Peak& peak = context.peaks[key];
    peak = std::move(context.earlier[key]);
    release_surplus(pool, *set, count_surplus(pool, *set, peak, context.clock), context.clock.now(), plan);
  }
}

// An elastic place takes launches that it cannot run yet, so placement never sees what holds them up.
void explain_waits(const DeploymentState& group, const Place& elastic, DeploymentStatus& status) {
  status.add_condition(elastic.unavailable);
  for (const std::string& condition : elastic.conditions) status.add_condition(condition);
  const auto held_up = std::ranges::find_if(
      group.replicas, [](const Replica& one) { return !one.observed.waiting_reason.empty() && !one.launch.withdrawn; });
  if (held_up != group.replicas.end()) {
    status.add_condition(cat(held_up->launch.role.server, " is waiting: ", held_up->observed.waiting_reason));
  }
  const auto impaired = std::ranges::find_if(
      group.replicas, [](const Replica& one) { return one.observed.has_failed_part && one.report.in_use; });
  if (impaired != group.replicas.end()) {
    status.add_condition(
        cat(impaired->launch.role.server, " leaves after its match: ", impaired->observed.exit_reason));
  }
}

// The servers of a missing deployment have no successors, but what has ended or is drained is still cleared away. Of
// one that cannot be read, too little is known even for that.
void plan_set_aside(const DeploymentState& group, PlanContext& context) {
  const Deployment& deployment = *group.deployment;
  DeploymentStatus& status = context.plan.statuses[deployment.name];
  FailureBackoff backoff(group, context.clock);
  for (const Replica& replica : group.replicas) {
    if (!deployment.is_missing) {
      pass_on_exit(replica, context.plan);
      count_in(status, replica, replica.state(context.clock));
      continue;
    }
    const ReplicaState state = look_after(replica, deployment, backoff, context.plan, context.clock);
    if (state != ReplicaState::leaving && replica.observed.is_drained) context.plan.withdraw(replica);
    count_in(status, replica, state);
  }
}

// A second withdrawal would wipe the failure that the first has noted.
ReplicaState withdraw_once(const Replica& replica, Plan& plan) {
  if (!replica.launch.withdrawn && !plan.withdraws(replica)) plan.withdraw(replica);
  return ReplicaState::leaving;
}

void note_failure(const Replica& replica, Pool& pool, Plan& plan) {
  const Launch& launch = plan.withdraws(replica) ? plan.amend(replica) : replica.launch;
  if (launch.failure.empty()) return;
  if (pool.failing == nullptr || pool.failing->created_at < launch.created_at) pool.failing = &launch;
}

// Looks after a deployment's launches, and finds out what each of its pools has and needs.
void survey(GroupPlan& one, PlanContext& context) {
  const Deployment& deployment = *one.group.deployment;
  const Revision* previous = deployment.previous(context.clock.now());
  if (previous != nullptr) context.clock.plan_again_at(deployment.kept_until(*previous));
  if (deployment.stage != Stage::removing) {
    for (const auto& [location, scale] : deployment.policy.pools) {
      one.pools.try_emplace(location, Pool{deployment, location, scale, one.backoff, {previous}});
    }
  }
  for (const Replica& replica : one.group.replicas) {
    ReplicaState state = look_after(replica, deployment, one.backoff, context.plan, context.clock);
    const bool is_within_reach = !replica.is_out_of_reach(context.clock);
    const auto pool = deployment.policy.is_anywhere() ? one.pools.begin() : one.pools.find(replica.launch.location);
    if (pool != one.pools.end() && (replica.report.finishing || replica.lingers(context.clock))) {
      pool->second.add_finishing();
    } else if (pool != one.pools.end() && is_within_reach) {
      if (pool->second.has_no_use_for(replica)) state = withdraw_once(replica, context.plan);
      pool->second.add(replica, state);
      if (state == ReplicaState::leaving) note_failure(replica, pool->second, context.plan);
    } else if (pool != one.pools.end()) {
      pool->second.add_out_of_reach(replica);
    } else if (!replica.launch.withdrawn) {
      context.plan.withdraw(replica);
      state = ReplicaState::leaving;
    }
    if (state == ReplicaState::leaving && is_within_reach) context.leavers.push_back(&replica);
    const auto wait = wait_of(replica, state, deployment, context.clock);
    if (wait) ++one.status.waits[static_cast<size_t>(*wait)];
    one.rollout.add(replica, state, wait);
    count_in(one.status, replica, state);
  }
  for (auto& [location, pool] : one.pools) size_pool(one.group, pool, one.status, context);
}

void conclude(GroupPlan& one, PlanContext& context) {
  const Deployment& deployment = *one.group.deployment;
  for (auto& [location, pool] : one.pools) resize_pool(pool, one.status, context);
  const std::string_view provider = deployment.find(deployment.target)->server_template.provider();
  if (const Place* elastic = context.fleet.find_elastic_place(provider)) explain_waits(one.group, *elastic, one.status);
  one.rollout.decide(one.status, context.plan);
}

void plan_machines(PlanContext& context, NeedlessSince& needless_since) {
  const FleetState& fleet = context.fleet;
  if (fleet.machine_groups().empty() && fleet.machines().empty()) return;
  look_after_machines(fleet, context.clock, context.plan);
  std::vector<RoomNeed> needs;
  for (Pool* pool : context.pools) {
    for (const ReplicaSet* set : pool->sets()) add_shortage(*pool, *set, context.placement, needs);
    if (!pool->scale.is_auto) continue;
    const std::string& name = pool->deployment.name;
    add_growth(fleet, *pool, context.forecasts.at({name, pool->location, pool->scale.counter}),
               fleet.groups().at(name).start_times.usual(), needs);
  }
  rent_machines(fleet, context.pools, std::move(needs), needless_since, context.clock, context.plan);
}

bool has_gone_for_good(const Node& node, PlanClock& clock) {
  if (!node.servers.empty() || !clock.has_watched(node.cut_off_at, kNodeKeptWhileAway)) return false;
  const bool is_worth_remembering = node.draining || !node.record.status.has_delivered_all();
  return !is_worth_remembering || clock.has_passed(node.cut_off_at, kDrainedNodeKeptWhileAway);
}

}  // namespace

void Plan::withdraw(const Replica& replica, std::string failure) {
  Launch& launch = amend(replica);
  launch.withdrawn = true;
  launch.failure = std::move(failure);
  const Observation& observed = replica.observed;
  const bool has_started = replica.report.is_known && !observed.is_being_prepared;  // A sidecar dials before that.
  launch.game_failed = !launch.failure.empty() && (launch.has_worked || has_started || observed.game_exit);
  if (launch.failure.empty() || !replica.place->is_elastic || !observed.is_shown()) return;
  // A machine that was still fetching the image has the best chance the next time, but not for ever.
  launch.bad_machine = observed.is_being_prepared && launch.attempt == 1 ? "" : observed.machine;
  launch.last_lines = observed.last_lines;
}

bool Plan::withdraws(const Replica& replica) const {
  const auto found = amended.find(replica.launch.role.server);
  return found != amended.end() && found->second.withdrawn && !replica.launch.withdrawn;
}

void Plan::dismiss(const Replica& replica, Time now) {
  amend(replica).dismissed_at = now;
  dismissed.insert(replica.launch.role.server);
}

void DeploymentStatus::add_condition(std::string words) {
  if (!words.empty() && std::ranges::count(conditions, words) == 0) conditions.push_back(std::move(words));
}

Plan plan(const FleetState& fleet, const matchmaker::Waiting& waiting, PlannerMemory& memory, Time now) {
  Plan result;
  PlanClock clock(now, memory.disruptions);
  PlanContext context{.fleet = fleet,
                      .waiting = waiting,
                      .plan = result,
                      .clock = clock,
                      .placement = Placement(fleet, clock),
                      .earlier = std::exchange(memory.peaks, {}),
                      .peaks = memory.peaks,
                      .earlier_forecasts = std::exchange(memory.forecasts, {}),
                      .forecasts = memory.forecasts};
  // Rollouts go first, so that a slot which one of them has freed does not go to a neighbour's buffer.
  std::deque<GroupPlan> groups;
  for (const bool is_settled : {false, true}) {
    for (const auto& [name, group] : fleet.groups()) {
      if (!group.deployment || (group.deployment->stage == Stage::complete) != is_settled) continue;
      if (group.deployment->is_set_aside) {
        plan_set_aside(group, context);
      } else {
        survey(groups.emplace_back(group, context), context);
      }
    }
  }
  make_offers(context);
  start_trials(context);
  hold_back_for_successors(context);
  memory.waits.update(waiting, now);
  serve_waiting_matches(context.pools, context.leavers, memory.waits, context.placement, now, result);
  for (GroupPlan& one : groups) conclude(one, context);
  for (const auto& [id, node] : fleet.nodes()) {
    // A rented machine's node is forgotten when that has gone.
    if (fleet.find_machine(id) == nullptr && has_gone_for_good(node, clock)) result.forgotten.push_back(id);
  }
  plan_machines(context, memory.needless_since);
  result.reconsider_at = context.clock.next();
  return result;
}

}  // namespace fleet::planner
