#pragma once

#include "service/matchmaker/backfill.h"
#include "service/matchmaker/hosts_by_location.h"
#include "service/matchmaker/waiting_tickets.h"

namespace fleet::matchmaker {

// What the searches of one turn share.
struct TurnContext {
  HostFinder& candidates;
  BackfillSeats& backfill_seats;
  const std::vector<Offer>& offers;
  const Waiting& counted;  // The matches of all queues that are counted against those offers.
  TurnResult& plan;
};

using SharedTicketGroup = std::vector<SharedTicket>;

// Moves a group from its queue into the plan, on the best of its places, which must be open.
void make_match(TicketGroup group, WaitingTickets& waiting_tickets, HostsByLocation& candidates, TurnResult& plan,
                Work& work);

// One search of one queue: for backfills, then for new matches, and then for the matches that lack a server. It goes
// in small steps, and between two of its turns both the queue and the hosts may change.
class Search {
 public:
  enum class Stage : uint8_t { backfilling, placing, counting_servers, counting_offers, done };
  using Urgency = std::pair<Stage, Ticket::Age>;  // Of two searches in one turn, the lesser takes the next step.

  struct Outcome {
    UnmetDemand unmet;
    bool exceeds_offers = false;
    std::vector<SharedTicketGroup> unplaced;  // The groups that lack only a server, oldest first.
    Time changes_at = kNever;                 // When waiting alone may change the outcome.
  };

  // `counted` is the queue's own part of the turn's. It, the queue and the filters must outlive the search.
  Search(WaitingTickets& waiting_tickets, const Filters& filters, const Waiting& counted, Locations open, Time now)
      : waiting_tickets_(waiting_tickets),
        filters_(filters),
        counted_(counted),
        locations_(std::move(open)),
        now_(now) {}

  void begin_turn(const TurnContext& context, int64_t allowance);
  bool can_step() const { return stage_ != Stage::done && !work_.is_used_up(); }
  Urgency urgency() const;
  void step(const TurnContext& context);

  bool is_done() const { return stage_ == Stage::done; }
  int64_t work() const { return work_.done; }
  Outcome& outcome() { return outcome_; }

 private:
  // The servers that deployments could start, as hosts.
  struct OfferedHosts {
    OfferedHosts(std::vector<Offer> given, const Filters& filters);

    std::vector<Offer> offers;
    std::vector<wire::Identity> identities;
    std::vector<Host> hosts;
    HostFinder finder;
    Locations locations;
    HostsByLocation candidates;
  };

  void take_next_ticket(const TurnContext& context);
  void begin_stage(Stage stage);
  void end_stage(const TurnContext& context);
  void add_to_grouping(const Ticket& ticket);
  LocationSet open_places() const;
  void use(TicketGroup group, const TurnContext& context);

  WaitingTickets& waiting_tickets_;
  const Filters& filters_;
  const Waiting& counted_;
  const Locations locations_;
  const Time now_;
  const uint64_t last_added_ = waiting_tickets_.last_added();
  Work work_;
  Stage stage_ = Stage::backfilling;
  WaitingTickets::Position next_{};
  std::vector<SharedTicket> held_;      // So that a ticket which leaves the queue stays readable.
  std::vector<const Ticket*> tickets_;  // Those that are still without a match.
  size_t grouped_ = 0;                  // How many of them this stage's grouping has.
  std::optional<Grouping> grouping_;
  std::optional<HostsByLocation> candidates_;
  std::optional<OfferedHosts> offered_;
  Outcome outcome_;
};

}  // namespace fleet::matchmaker
