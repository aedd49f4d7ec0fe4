#pragma once

#include <deque>

#include "service/fleet/demand.h"
#include "service/fleet/queue.h"
#include "service/matchmaker/matchmaker.h"

namespace fleet::service {

// One run of the matchmaker: what it is given, and what it makes of that.
class Round {
 public:
  struct Inputs {
    Time now;
    std::shared_ptr<Queue::Moment> queue;
    std::set<TicketId> claimed;  // In the queue still, but on their way to a match.
    std::vector<matchmaker::Host> hosts;
    std::vector<Offer> offers;
  };

  explicit Round(Inputs inputs) : inputs_(std::move(inputs)) {}

  // Hosts point into the index. These copy what they point to, so that the index may change.
  void copy_all_hosts();  // After this, work() may run on any thread.
  void copy_chosen_hosts();

  void work();

  size_t size() const { return inputs_.queue->tickets.size() + inputs_.hosts.size(); }
  const matchmaker::Plan& plan() const { return plan_; }
  const Waiting& unplaced() const { return unplaced_; }

 private:
  struct Copy {
    wire::Identity identity;
    wire::Meta meta;
    std::string location;
    std::unique_ptr<wire::Joinable> joinable;
  };

  void copy(matchmaker::Host& host);
  void count_unplaced();

  Inputs inputs_;
  std::deque<Copy> copies_;
  matchmaker::Plan plan_;
  Waiting unplaced_;
};

}  // namespace fleet::service
