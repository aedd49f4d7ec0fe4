#include "service/tickets/queue.h"

#include <gtest/gtest.h>

#include "base/text.h"

namespace fleet::service {

namespace {

constexpr Time kStart{1'790'000'000s};

matchmaker::Ticket random_ticket(Random& random, const TicketId& id) {
  matchmaker::Ticket ticket{.id = id,
                            .created_at = kStart + Millis(random.between(0, 300'000)),
                            .queue = cat(random.between(0, 2)),
                            .join_in_progress = random.one_in(2)};
  ticket.latency.set("eu", static_cast<double>(random.between(0, 100)));
  if (random.one_in(2)) ticket.latency.ceiling = 50;
  return ticket;
}

void expect_totals_of_a_walk(const Queue& queue, const std::string& name) {
  Queue::Totals walked;
  for (const auto& [id, ticket] : queue.all()) {
    if (ticket->queue != name) continue;
    walked.tickets.insert(ticket.get());
    if (ticket->join_in_progress) ++walked.joining;
    if (!ticket->latency.ceiling) ++walked.anywhere;
    if (ticket->latency.ceiling && ticket->latency.allows("eu")) ++walked.by_location["eu"];
  }
  ASSERT_EQ(queue.by_name().contains(name), !walked.tickets.empty());
  if (walked.tickets.empty()) return;
  const Queue::Totals& kept = queue.by_name().at(name);
  EXPECT_EQ(std::tie(kept.tickets, kept.joining, kept.anywhere, kept.by_location),
            std::tie(walked.tickets, walked.joining, walked.anywhere, walked.by_location));
}

TEST(Queue, ItsKeptTotalsAreWhatAWalkOverItsTicketsFinds) {
  Random random(1);
  Queue queue;
  for (int step = 0; step < 2000; ++step) {
    const TicketId id(cat(random.between(0, 12)));
    if (!queue.remove(id)) queue.add(random_ticket(random, id));
    for (const char* name : {"0", "1", "2"}) expect_totals_of_a_walk(queue, name);
    const Time time = kStart + Seconds(random.between(0, 300));
    const auto is_older = [&](const auto& entry) { return entry.second->created_at < time; };
    ASSERT_EQ(queue.made_before(time), std::ranges::count_if(queue.all(), is_older));
    ASSERT_EQ(queue.by_age().size(), queue.all().size());
  }
}

}  // namespace

}  // namespace fleet::service
