#include "service/planner/sizing.h"

#include "config/config.h"

namespace fleet::planner {

namespace {

int64_t divide_up(int64_t amount, int64_t unit) { return amount > 0 ? (amount + unit - 1) / unit : amount / unit; }

int64_t capacity_in(const Revision& revision, std::string_view counter) {
  const auto found = revision.capacities.find(counter);
  return found == revision.capacities.end() ? 0 : found->second;
}

// Until a server has said what it holds, its config does.
void assume_unit(const Pool& pool, ReplicaSet& set, int64_t buffer) {
  if (set.unit == 0) set.unit = capacity_in(*set.revision, pool.scale.counter);
  if (set.unit == 0) set.unit = std::max<int64_t>(buffer, 1);  // So that one starts, and says.
  if (pool.scale.counter.empty()) set.unit = 1;
}

void add_waiting_matches(const Pool& pool, ReplicaSet& set, const matchmaker::Waiting& all) {
  if (set.sessions == 0) set.sessions = std::max<int64_t>(capacity_in(*set.revision, config::kSessions), 1);
  const std::string& name = pool.deployment.name;
  for (auto one = all.lower_bound({name, set.revision->number});
       one != all.end() && one->first.deployment == name && one->first.revision == set.revision->number; ++one) {
    if (!pool.location.empty() && one->first.location != pool.location) continue;
    set.waiting[one->first.location] = one->second;
    set.need.fresh += set.servers_for(one->second);
  }
}

void add_buffer(Pool& pool, int64_t buffer) {
  pool.serving.need.room += buffer;
  if (pool.deployment.stage == Stage::canary) {
    pool.candidate.need.room += Amount{pool.deployment.policy.canary_percent, true}.of(buffer);
  }
}

// A revision on trial needs a server to show that it works, even where none is wanted.
void add_floors(Pool& pool) {
  const bool has_candidate = pool.candidate.revision != nullptr;
  const bool is_on_trial = pool.deployment.stage <= Stage::failed && !has_candidate;
  pool.serving.need.servers = std::max<int64_t>(pool.scale.min, is_on_trial ? 1 : 0);
  if (has_candidate) pool.candidate.need.servers = 1;
}

}  // namespace

int64_t Peak::advance(int64_t running, int64_t wanted, bool has_waiters, Millis window, PlanClock& clock) {
  if (std::exchange(had_waiters_, has_waiters)) waited_until_ = clock.now();
  if (clock.now() < waited_until_ + kTimeToClaim) window = std::max(window, kTimeToClaim);
  const int64_t until_now = std::exchange(current_, wanted).value_or(running);
  while (!earlier_.empty() && earlier_.back().second <= std::max(until_now, wanted)) earlier_.pop_back();
  if (until_now > wanted) earlier_.emplace_back(clock.now(), until_now);
  while (!earlier_.empty() && clock.has_passed(earlier_.front().first, window)) earlier_.pop_front();
  return earlier_.empty() ? wanted : earlier_.front().second;
}

void add_waiting_matches(Pool& pool, const matchmaker::Waiting& waiting) {
  for (ReplicaSet* set : pool.sets()) add_waiting_matches(pool, *set, waiting);
}

void add_buffer_and_floors(Pool& pool, int64_t buffer) {
  for (ReplicaSet* set : pool.sets()) {
    assume_unit(pool, *set, buffer);
    set->need.room += set->need.fresh * set->unit;
  }
  add_buffer(pool, buffer);
  add_floors(pool);

  const ReplicaSet& serving = pool.serving;
  const int64_t room_in_busy = serving.up.room - (serving.up.fresh * serving.unit);
  const int64_t idle = divide_up(serving.need.room - room_in_busy, serving.unit);
  pool.wanted = std::clamp(pool.in_use + idle + pool.previous.need.fresh, pool.scale.min, pool.scale.max);
}

int64_t count_missing(const Pool& pool, const ReplicaSet& set, const Supply& supply) {
  const Supply missing = set.need - supply;
  return std::min(std::max({divide_up(missing.room, set.unit), missing.fresh, missing.servers}),
                  pool.scale.max - supply.servers);
}

int64_t count_surplus(const Pool& pool, const ReplicaSet& set, Peak& peak, PlanClock& clock) {
  const int64_t running = set.all().servers;
  const int64_t kept = peak.advance(running, running + count_missing(pool, set, set.all()), !set.waiting.empty(),
                                    pool.scale.down_after, clock);
  // A surge or a lower max may have left the pool too large, and then the previous revision is the one to shrink.
  const int64_t taken = &set == &pool.previous && !pool.is_replacing ? pool.serving.all().servers : 0;
  return running - std::min(kept, std::max<int64_t>(pool.scale.max - taken, 0));
}

}  // namespace fleet::planner
