#pragma once

#include <array>
#include <deque>

#include "service/matchmaker/search.h"

namespace fleet::matchmaker {

// What has happened since the matchmaker's last turn.
struct Changes {
  struct OfTicket {
    SharedTicket ticket;
    bool is_waiting;
  };

  std::vector<OfTicket> tickets;  // In order. Telling the same twice does no harm.
  SharedHosts hosts;              // Null if they are as before.
  std::optional<std::vector<Offer>> offers;
};

// One app's matchmaker. It keeps a queue for each kind of ticket, and searches a queue again only if its tickets, its
// open locations or the offers have changed, or if time has relaxed a ticket. It works in short turns, in which each
// search gets one slice of work, so that a costly queue delays only itself.
class Matchmaker {
 public:
  static constexpr int64_t kSlice = 50'000;  // Of Work: up to about half a millisecond.

  Matchmaker() { set_hosts(std::make_shared<std::vector<Host>>()); }

  TurnResult turn(Changes changes, Time now);

 private:
  struct Queue {
    const Ticket::Kind* kind = nullptr;
    uint64_t number = 0;  // Orders queues that are otherwise equal.
    WaitingTickets waiting_tickets;
    std::unique_ptr<Search> search;
    Search::Outcome outcome;   // Of the last search that ended.
    Locations open;            // Where its hosts had room when that was last looked at.
    bool has_changed = false;  // Since its latest search began.
    bool has_matched = false;  // In its latest search.
    bool is_costly = false;    // Its latest search has taken more than one slice.
    bool is_in_lane = false;   // In one of the lanes, or in the turn that is under way.
    Time due = kNever;         // Its place among the sleeping.
    Time cooldown_until;

    const std::string& name() const { return std::get<2>(*kind); }
    const Filters& filters() const { return std::get<Filters>(*kind); }
  };

  // Queues wait for their slices in four lanes, each of which has its share of every turn. So neither costly queues nor
  // the many that players can make stand in front of the others.
  struct Lane {
    size_t slices_per_turn;
    Millis cooldown;
    std::deque<Queue*> queues;
    Time cools_until;
  };

  class Turn;

  void change_ticket(const Changes::OfTicket& change, Time now);
  void set_hosts(SharedHosts hosts);
  std::vector<Queue*> change_hosts(SharedHosts hosts, Time now);
  bool note_open_locations(Queue& queue, Time now);
  void mark_changed(Queue& queue, Time now);
  void sleep_until(Queue& queue, Time time);
  void enter_lane(Queue& queue);
  std::vector<Queue*> take_from_lanes(Time now);
  void count_unmet(Queue& queue, const UnmetDemand& unmet);
  void end_slice(Queue& queue, Time now);
  Time next_turn_at(Time now) const;

  std::map<Ticket::Kind, Queue, std::less<>> queues_;
  uint64_t queues_made_ = 0;
  std::map<std::pair<Time, uint64_t>, Queue*> sleeping_;  // By when they are due, and their number.
  // A backend's quick and costly queues, and then those that have only players' tickets.
  std::array<Lane, 4> lanes_{{{32, 0ms}, {1, 0ms}, {32, 0ms}, {1, 2ms}}};
  SharedHosts hosts_;
  std::unique_ptr<HostFinder> candidates_;
  std::unique_ptr<BackfillSeats> backfill_seats_;
  std::vector<Offer> offers_;
  bool offers_have_more_room_ = false;  // Since a queue has counted fewer matches against them.
  UnmetDemand unmet_;                   // Of all queues.
};

}  // namespace fleet::matchmaker
