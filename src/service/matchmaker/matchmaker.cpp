#include "service/matchmaker/matchmaker.h"

#include <algorithm>
#include <list>

#include "service/matchmaker/group_placer.h"

namespace fleet::matchmaker {

// The slices of one turn. Their steps are interleaved, so that the oldest ticket goes first whatever its queue.
class Matchmaker::Turn {
 public:
  Turn(Matchmaker& matchmaker, TurnResult& plan, Time now)
      : matchmaker_(matchmaker),
        context_{*matchmaker.candidates_, *matchmaker.backfill_seats_, matchmaker.offers_, matchmaker.unmet_.by_pool,
                 plan},
        now_(now) {}

  void add_search(Queue& queue) {
    if (!queue.search) {
      ++context_.plan.searches_begun;
      queue.has_changed = false;
      queue.has_matched = false;
      queue.open = context_.candidates.open_locations(queue.filters());
      if (!queue.is_costly) queue.outcome.unplaced.clear();  // It will have better ones within this turn.
      queue.search = std::make_unique<Search>(queue.waiting_tickets, queue.filters(), queue.outcome.unmet.by_pool,
                                              queue.open, now_);
    }
    queue.search->begin_turn(context_, kSlice);
    enter({&queue, nullptr}, *queue.search);
  }

  void add_placer(Queue& queue) {
    HostsByLocation candidates(context_.candidates, queue.filters(), queue.open);
    GroupPlacer& placer =
        placers_.emplace_back(queue.waiting_tickets, queue.outcome.unplaced, std::move(candidates), kSlice);
    enter({&queue, &placer}, placer);
  }

  void run() {
    while (!waiting_.empty()) {
      const Slice slice = waiting_.extract(waiting_.begin()).mapped();
      if (slice.placer != nullptr) {
        advance(slice, *slice.placer);
      } else {
        advance(slice, *slice.queue->search);
      }
    }
  }

  bool has_ended_a_search() const { return has_ended_a_search_; }

 private:
  struct Slice {
    Queue* queue;
    GroupPlacer* placer;  // Null for the queue's search.
  };
  using Order = std::tuple<Search::Urgency, uint64_t, bool>;

  template <typename Job>
  static Order order_of(const Slice& slice, const Job& job) {
    return {job.urgency(), slice.queue->number, slice.placer == nullptr};
  }

  template <typename Job>
  void enter(const Slice& slice, const Job& job) {
    if (job.can_step()) waiting_.emplace(order_of(slice, job), slice);
  }

  // For as long as no other slice is more urgent.
  template <typename Job>
  void advance(const Slice& slice, Job& job) {
    Queue& queue = *slice.queue;
    const int64_t work_before = job.work();
    while (job.can_step() && (waiting_.empty() || order_of(slice, job) < waiting_.begin()->first)) {
      const size_t matched_before = context_.plan.matched.size();
      job.step(context_);
      if (context_.plan.matched.size() > matched_before) note_match(queue, context_.plan.matches.back());
    }
    context_.plan.work += job.work() - work_before;
    enter(slice, job);
    if (slice.placer != nullptr || !queue.search->is_done()) return;
    has_ended_a_search_ = true;
    matchmaker_.count_unmet(queue, queue.search->outcome().unmet);
  }

  // A search may take many turns to count again, and meanwhile the planner must not see the match twice.
  void note_match(Queue& queue, const Match& match) {
    queue.has_matched = true;
    if (match.backfill || (queue.outcome.unmet.servers == 0 && queue.outcome.unmet.by_pool.empty())) return;
    const UnmetDemand met = queue.outcome.unmet.part_met_at(match.host->location);
    queue.outcome.unmet.add(met, -1);
    matchmaker_.unmet_.add(met, -1);
  }

  Matchmaker& matchmaker_;
  const TurnContext context_;
  const Time now_;
  std::list<GroupPlacer> placers_;
  std::map<Order, Slice> waiting_;
  bool has_ended_a_search_ = false;
};

TurnResult Matchmaker::turn(Changes changes, Time now) {
  for (const Changes::OfTicket& change : changes.tickets) change_ticket(change, now);
  if (changes.offers) {
    offers_ = std::move(*changes.offers);
    for (auto& [kind, queue] : queues_) {
      if (queue.waiting_tickets.may_fill_a_match()) mark_changed(queue, now);
    }
  }
  const std::vector<Queue*> with_new_room =
      changes.hosts ? change_hosts(std::move(changes.hosts), now) : std::vector<Queue*>();
  candidates_->limit_memory();
  backfill_seats_->begin_plan();

  TurnResult plan;
  Turn turn(*this, plan, now);
  const std::vector<Queue*> searched = take_from_lanes(now);
  for (Queue* queue : searched) turn.add_search(*queue);
  for (Queue* queue : with_new_room) turn.add_placer(*queue);
  turn.run();
  for (Queue* queue : with_new_room) note_open_locations(*queue, now);
  for (Queue* queue : searched) end_slice(*queue, now);

  if (offers_have_more_room_) {
    offers_have_more_room_ = false;
    for (auto& [kind, queue] : queues_) {
      if (queue.outcome.exceeds_offers) mark_changed(queue, now);
    }
  }
  if (searched.empty() || turn.has_ended_a_search() || !plan.matches.empty()) plan.unmet = unmet_;
  plan.next_turn_at = next_turn_at(now);
  return plan;
}

void Matchmaker::change_ticket(const Changes::OfTicket& change, Time now) {
  auto found = queues_.find(change.ticket->kind());
  if (found == queues_.end()) {
    if (!change.is_waiting) return;
    found = queues_.try_emplace(Ticket::Kind(change.ticket->kind())).first;
    found->second.kind = &found->first;
    found->second.number = ++queues_made_;
  }
  WaitingTickets& waiting_tickets = found->second.waiting_tickets;
  const bool is_news =
      change.is_waiting ? waiting_tickets.add(change.ticket) : waiting_tickets.remove(*change.ticket) != nullptr;
  if (is_news) mark_changed(found->second, now);
}

void Matchmaker::set_hosts(SharedHosts hosts) {
  candidates_ = std::make_unique<HostFinder>(*hosts);
  backfill_seats_ = std::make_unique<BackfillSeats>(*hosts);
  hosts_ = std::move(hosts);
}

// Answers the queues that have groups without a server, and may now have a server.
std::vector<Matchmaker::Queue*> Matchmaker::change_hosts(SharedHosts hosts, Time now) {
  const SharedHosts earlier_hosts = hosts_;  // The earlier seats point into them.
  const std::unique_ptr<BackfillSeats> earlier = std::move(backfill_seats_);
  set_hosts(std::move(hosts));
  const std::set<std::string_view> with_new_seats = backfill_seats_->queues_with_more_than(*earlier);
  std::vector<Queue*> with_new_room;
  for (auto& [kind, queue] : queues_) {
    if (queue.waiting_tickets.has_joiners() && with_new_seats.contains(queue.name())) mark_changed(queue, now);
    if (queue.waiting_tickets.may_fill_a_match() && note_open_locations(queue, now) &&
        !queue.outcome.unplaced.empty()) {
      with_new_room.push_back(&queue);
    }
  }
  return with_new_room;
}

// Which matches can form depends on the hosts only through the locations that have room. Answers whether they differ.
bool Matchmaker::note_open_locations(Queue& queue, Time now) {
  Locations open = candidates_->open_locations(queue.filters());
  if (open == queue.open) return false;
  queue.open = std::move(open);
  mark_changed(queue, now);
  return true;
}

void Matchmaker::mark_changed(Queue& queue, Time now) {
  queue.has_changed = true;
  if (!queue.is_in_lane) sleep_until(queue, std::min(queue.due, std::max(now, queue.cooldown_until)));
}

void Matchmaker::sleep_until(Queue& queue, Time time) {
  if (time == queue.due) return;
  sleeping_.erase({queue.due, queue.number});
  queue.due = time;
  if (time != kNever) sleeping_.emplace(std::pair(time, queue.number), &queue);
}

void Matchmaker::enter_lane(Queue& queue) {
  queue.is_in_lane = true;
  lanes_[(queue.waiting_tickets.has_backend_tickets() ? 0 : 2) + (queue.is_costly ? 1 : 0)].queues.push_back(&queue);
}

std::vector<Matchmaker::Queue*> Matchmaker::take_from_lanes(Time now) {
  while (!sleeping_.empty() && sleeping_.begin()->first.first <= now) {
    Queue& queue = *sleeping_.begin()->second;
    sleep_until(queue, kNever);
    enter_lane(queue);
  }
  std::vector<Queue*> taken;
  for (Lane& lane : lanes_) {
    if (lane.queues.empty() || now < lane.cools_until) continue;
    lane.cools_until = now + lane.cooldown;
    for (size_t count = 0; count < lane.slices_per_turn && !lane.queues.empty(); ++count) {
      taken.push_back(lane.queues.front());
      lane.queues.pop_front();
    }
  }
  return taken;
}

void Matchmaker::count_unmet(Queue& queue, const UnmetDemand& unmet) {
  for (const auto& [pool, matches] : queue.outcome.unmet.by_pool) {
    const auto now = unmet.by_pool.find(pool);
    offers_have_more_room_ |= now == unmet.by_pool.end() || now->second < matches;
  }
  unmet_.add(queue.outcome.unmet, -1);
  unmet_.add(unmet, 1);
  queue.outcome.unmet = unmet;
}

void Matchmaker::end_slice(Queue& queue, Time now) {
  constexpr Millis kLongestCooldown = 1s;
  note_open_locations(queue, now);
  queue.is_costly = queue.search->work() > kSlice || (queue.is_costly && !queue.search->is_done());
  if (!queue.search->is_done()) return enter_lane(queue);

  // The cooldown is about as long as the search was, so that a queue which always changes does not fill the worker's
  // time.
  queue.cooldown_until = now + std::clamp(Millis(queue.search->work() / (2 * kSlice)), 1ms, kLongestCooldown);
  Search::Outcome& found = queue.search->outcome();
  queue.outcome.exceeds_offers = found.exceeds_offers;
  queue.outcome.unplaced = std::move(found.unplaced);
  const Time changes_at = found.changes_at;
  queue.search.reset();
  queue.is_in_lane = false;
  if (queue.waiting_tickets.tickets().empty()) {
    count_unmet(queue, {});
    queues_.erase(queues_.find(*queue.kind));
    return;
  }
  // A search looks at a bounded number of partners, so with some matched it may find more.
  const bool is_due = queue.has_changed || (queue.has_matched && queue.waiting_tickets.may_fill_a_match());
  sleep_until(queue, is_due ? queue.cooldown_until : std::max(changes_at, queue.cooldown_until));
}

Time Matchmaker::next_turn_at(Time now) const {
  Time next = sleeping_.empty() ? kNever : sleeping_.begin()->first.first;
  for (const Lane& lane : lanes_) {
    if (!lane.queues.empty()) next = std::min(next, std::max(now, lane.cools_until));
  }
  return next;
}

}  // namespace fleet::matchmaker
