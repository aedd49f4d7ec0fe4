#pragma once

#include "service/matchmaker/backfill.h"
#include "service/matchmaker/bucket.h"
#include "service/matchmaker/venues.h"

namespace fleet::matchmaker {

// What the searches of one turn share.
struct Scene {
  VenueFinder& venues;
  Openings& openings;
  const std::vector<Offer>& offers;
  const Waiting& counted;  // The matches of all queues that are counted against those offers.
  Plan& plan;
};

using SharedGroup = std::vector<SharedTicket>;

// Moves a group from its bucket into the plan, on the best of its places, which must be open.
void make_match(Group group, Bucket& bucket, Venues& venues, Plan& plan, Work& work);

// One search of one bucket: for backfills, then for new matches, and then for the matches that lack a server. It goes
// in small steps, and between two of its turns both the bucket and the hosts may change.
class Search {
 public:
  enum class Stage : uint8_t { backfilling, placing, counting_servers, counting_offers, done };
  using Urgency = std::pair<Stage, Ticket::Age>;  // Of two searches in one turn, the lesser takes the next step.

  struct Findings {
    UnmetDemand unmet;
    bool exceeds_offers = false;
    std::vector<SharedGroup> unhoused;  // The groups that lack only a server, oldest first.
    Time changes_at = kNever;           // When waiting alone may change the outcome.
  };

  // `counted` is the bucket's own part of the scene's. It, the bucket and the filters must outlive the search.
  Search(Bucket& bucket, const Filters& filters, const Waiting& counted, Locations open, Time now);

  void begin_turn(const Scene& scene, int64_t allowance);
  bool can_step() const { return stage_ != Stage::done && !work_.is_used_up(); }
  Urgency urgency() const;
  void step(const Scene& scene);

  bool is_done() const { return stage_ == Stage::done; }
  int64_t work() const { return work_.done; }
  Findings& findings() { return findings_; }

 private:
  // The servers that deployments could start, as hosts.
  struct OfferedHosts {
    OfferedHosts(std::vector<Offer> given, const Filters& filters);

    std::vector<Offer> offers;
    std::vector<wire::Identity> identities;
    std::vector<Host> hosts;
    VenueFinder finder;
    Locations locations;
    Venues venues;
  };

  void take_next_ticket(const Scene& scene);
  void begin_stage(Stage stage);
  void end_stage(const Scene& scene);
  void add_to_grouping(const Ticket& ticket);
  Places open_places() const;
  void use(Group group, const Scene& scene);

  Bucket& bucket_;
  const Filters& filters_;
  const Waiting& counted_;
  const Locations locations_;
  const Time now_;
  Work work_;
  Stage stage_ = Stage::backfilling;
  Bucket::Position next_{};
  std::vector<SharedTicket> held_;      // So that a ticket which leaves the bucket stays readable.
  std::vector<const Ticket*> tickets_;  // Those that are still without a match.
  size_t grouped_ = 0;                  // How many of them this stage's grouping has.
  std::optional<Grouping> grouping_;
  std::optional<Venues> venues_;
  std::optional<OfferedHosts> offered_;
  Findings findings_;
};

}  // namespace fleet::matchmaker
