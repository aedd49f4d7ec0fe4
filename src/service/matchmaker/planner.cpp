#include "service/matchmaker/planner.h"

#include <algorithm>
#include <list>

#include "service/matchmaker/housing.h"

namespace fleet::matchmaker {

namespace {

constexpr Millis kLongestRest = 1s;

}  // namespace

// The slices of one turn. Their steps are interleaved, so that the oldest ticket goes first whatever its queue.
class Planner::Turn {
 public:
  Turn(Planner& planner, Plan& plan, Time now)
      : planner_(planner),
        scene_{*planner.venues_, *planner.openings_, planner.offers_, planner.unmet_.by_pool, plan},
        now_(now) {}

  void add_search(Queue& queue) {
    if (!queue.search) {
      ++scene_.plan.searches_begun;
      queue.has_changed = false;
      queue.has_matched = false;
      queue.open = scene_.venues.open_locations(queue.filters());
      if (!queue.is_costly) queue.findings.unhoused.clear();  // It will have better ones within this turn.
      queue.search =
          std::make_unique<Search>(queue.bucket, queue.filters(), queue.findings.unmet.by_pool, queue.open, now_);
    }
    queue.search->begin_turn(scene_, kSlice);
    enter({&queue, nullptr}, *queue.search);
  }

  void add_housing(Queue& queue) {
    Venues venues(scene_.venues, queue.filters(), queue.open);
    Housing& housing = housings_.emplace_back(queue.bucket, queue.findings.unhoused, std::move(venues), kSlice);
    enter({&queue, &housing}, housing);
  }

  void run() {
    while (!waiting_.empty()) {
      const Slice slice = waiting_.extract(waiting_.begin()).mapped();
      if (slice.housing != nullptr) {
        advance(slice, *slice.housing);
      } else {
        advance(slice, *slice.queue->search);
      }
    }
  }

  bool has_ended_a_search() const { return has_ended_a_search_; }

 private:
  struct Slice {
    Queue* queue;
    Housing* housing;  // Null for the queue's search.
  };
  using Order = std::tuple<Search::Urgency, uint64_t, bool>;

  template <typename Job>
  static Order order_of(const Slice& slice, const Job& job) {
    return {job.urgency(), slice.queue->number, slice.housing == nullptr};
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
      const size_t matched_before = scene_.plan.matched.size();
      job.step(scene_);
      if (scene_.plan.matched.size() > matched_before) note_match(queue, scene_.plan.matches.back());
    }
    scene_.plan.work += job.work() - work_before;
    enter(slice, job);
    if (slice.housing != nullptr || !queue.search->is_done()) return;
    has_ended_a_search_ = true;
    planner_.count_unmet(queue, queue.search->findings().unmet);
  }

  // A search may take many turns to count again, and meanwhile the scaler must not see the match twice.
  void note_match(Queue& queue, const Match& match) {
    queue.has_matched = true;
    if (match.backfill || (queue.findings.unmet.servers == 0 && queue.findings.unmet.by_pool.empty())) return;
    const UnmetDemand met = queue.findings.unmet.part_met_at(match.host->location);
    queue.findings.unmet.add(met, -1);
    planner_.unmet_.add(met, -1);
  }

  Planner& planner_;
  const Scene scene_;
  const Time now_;
  std::list<Housing> housings_;
  std::map<Order, Slice> waiting_;
  bool has_ended_a_search_ = false;
};

Plan Planner::turn(Changes changes, Time now) {
  for (const Changes::OfTicket& change : changes.tickets) change_ticket(change, now);
  if (changes.offers) {
    offers_ = std::move(*changes.offers);
    for (auto& [kind, queue] : queues_) {
      if (queue.bucket.may_fill_a_match()) mark_changed(queue, now);
    }
  }
  const std::vector<Queue*> with_new_room =
      changes.hosts ? change_hosts(std::move(changes.hosts), now) : std::vector<Queue*>();
  venues_->limit_memory();
  openings_->begin_plan();

  Plan plan;
  Turn turn(*this, plan, now);
  const std::vector<Queue*> searched = take_from_lines(now);
  for (Queue* queue : searched) turn.add_search(*queue);
  for (Queue* queue : with_new_room) turn.add_housing(*queue);
  turn.run();
  for (Queue* queue : with_new_room) note_open_locations(*queue, now);
  for (Queue* queue : searched) end_slice(*queue, now);

  if (offers_have_more_room_) {
    offers_have_more_room_ = false;
    for (auto& [kind, queue] : queues_) {
      if (queue.findings.exceeds_offers) mark_changed(queue, now);
    }
  }
  if (searched.empty() || turn.has_ended_a_search() || !plan.matches.empty()) plan.unmet = unmet_;
  plan.next_turn_at = next_turn_at(now);
  return plan;
}

void Planner::change_ticket(const Changes::OfTicket& change, Time now) {
  auto found = queues_.find(change.ticket->kind());
  if (found == queues_.end()) {
    if (!change.is_waiting) return;
    found = queues_.try_emplace(Ticket::Kind(change.ticket->kind())).first;
    found->second.kind = &found->first;
    found->second.number = ++queues_made_;
  }
  Bucket& bucket = found->second.bucket;
  const bool is_news = change.is_waiting ? bucket.add(change.ticket) : bucket.remove(*change.ticket) != nullptr;
  if (is_news) mark_changed(found->second, now);
}

void Planner::set_hosts(SharedHosts hosts) {
  venues_ = std::make_unique<VenueFinder>(*hosts);
  openings_ = std::make_unique<Openings>(*hosts);
  hosts_ = std::move(hosts);
}

// Answers the queues that have groups without a server, and may now have a server.
std::vector<Planner::Queue*> Planner::change_hosts(SharedHosts hosts, Time now) {
  const SharedHosts earlier_hosts = hosts_;  // The earlier openings point into them.
  const std::unique_ptr<Openings> earlier = std::move(openings_);
  set_hosts(std::move(hosts));
  const std::set<std::string_view> with_new_seats = openings_->queues_with_more_than(*earlier);
  std::vector<Queue*> with_new_room;
  for (auto& [kind, queue] : queues_) {
    if (queue.bucket.has_joiners() && with_new_seats.contains(queue.name())) mark_changed(queue, now);
    if (queue.bucket.may_fill_a_match() && note_open_locations(queue, now) && !queue.findings.unhoused.empty()) {
      with_new_room.push_back(&queue);
    }
  }
  return with_new_room;
}

// Which matches can form depends on the hosts only through the locations that have room. Answers whether they differ.
bool Planner::note_open_locations(Queue& queue, Time now) {
  Locations open = venues_->open_locations(queue.filters());
  if (open == queue.open) return false;
  queue.open = std::move(open);
  mark_changed(queue, now);
  return true;
}

void Planner::mark_changed(Queue& queue, Time now) {
  queue.has_changed = true;
  if (!queue.is_in_line) sleep_until(queue, std::min(queue.due, std::max(now, queue.rests_until)));
}

void Planner::sleep_until(Queue& queue, Time time) {
  if (time == queue.due) return;
  sleeping_.erase({queue.due, queue.number});
  queue.due = time;
  if (time != kNever) sleeping_.emplace(std::pair(time, queue.number), &queue);
}

void Planner::line_up(Queue& queue) {
  queue.is_in_line = true;
  lines_[(queue.bucket.has_backend_tickets() ? 0 : 2) + (queue.is_costly ? 1 : 0)].queues.push_back(&queue);
}

std::vector<Planner::Queue*> Planner::take_from_lines(Time now) {
  while (!sleeping_.empty() && sleeping_.begin()->first.first <= now) {
    Queue& queue = *sleeping_.begin()->second;
    sleep_until(queue, kNever);
    line_up(queue);
  }
  std::vector<Queue*> taken;
  for (Line& line : lines_) {
    if (line.queues.empty() || now < line.cools_until) continue;
    line.cools_until = now + line.cooldown;
    for (size_t count = 0; count < line.slices_per_turn && !line.queues.empty(); ++count) {
      taken.push_back(line.queues.front());
      line.queues.pop_front();
    }
  }
  return taken;
}

void Planner::count_unmet(Queue& queue, const UnmetDemand& unmet) {
  for (const auto& [pool, matches] : queue.findings.unmet.by_pool) {
    const auto now = unmet.by_pool.find(pool);
    offers_have_more_room_ |= now == unmet.by_pool.end() || now->second < matches;
  }
  unmet_.add(queue.findings.unmet, -1);
  unmet_.add(unmet, 1);
  queue.findings.unmet = unmet;
}

void Planner::end_slice(Queue& queue, Time now) {
  note_open_locations(queue, now);
  queue.is_costly = queue.search->work() > kSlice || (queue.is_costly && !queue.search->is_done());
  if (!queue.search->is_done()) return line_up(queue);

  // The rest is about as long as the search was, so that a queue which always changes does not fill the worker's time.
  queue.rests_until = now + std::clamp(Millis(queue.search->work() / (2 * kSlice)), 1ms, kLongestRest);
  Search::Findings& found = queue.search->findings();
  queue.findings.exceeds_offers = found.exceeds_offers;
  queue.findings.unhoused = std::move(found.unhoused);
  const Time changes_at = found.changes_at;
  queue.search.reset();
  queue.is_in_line = false;
  if (queue.bucket.tickets().empty()) {
    count_unmet(queue, {});
    queues_.erase(queues_.find(*queue.kind));
    return;
  }
  // A search looks at a bounded number of partners, so with some matched it may find more.
  const bool is_due = queue.has_changed || (queue.has_matched && queue.bucket.may_fill_a_match());
  sleep_until(queue, is_due ? queue.rests_until : std::max(changes_at, queue.rests_until));
}

Time Planner::next_turn_at(Time now) const {
  Time next = sleeping_.empty() ? kNever : sleeping_.begin()->first.first;
  for (const Line& line : lines_) {
    if (!line.queues.empty()) next = std::min(next, std::max(now, line.cools_until));
  }
  return next;
}

}  // namespace fleet::matchmaker
