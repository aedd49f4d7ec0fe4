#pragma once

#include <list>
#include <map>
#include <set>

#include "service/matchmaker/match.h"
#include "service/matchmaker/work.h"

namespace fleet::matchmaker {

// The seats that some hosts offer in running sessions, less those that have been given out since.
class BackfillSeats {
 public:
  explicit BackfillSeats(const std::vector<Host>& hosts);

  // Seats a joinInProgress ticket, if a session suits it. One plan has one match for each session that gets any.
  bool seat(const Ticket& ticket, Time now, std::vector<Match>& matches, Work& work);
  void begin_plan() { match_of_.clear(); }

  // The names of the queues in which a session is new, has changed, or has more seats than `earlier` had left.
  std::set<std::string_view> queues_with_more_than(const BackfillSeats& earlier) const;

 private:
  struct Opening {
    const Host* host;
    int64_t seats;
    size_t roster_bytes = 0;
    std::set<std::string, std::less<>> player_ids;

    bool suits(const Ticket& ticket, Time now) const;
  };
  using List = std::list<Opening>;  // The closest to full first.
  using ByLocation = std::map<std::string_view, List>;

  static std::pair<List*, List::iterator> choose(ByLocation& locations, const Ticket& ticket, Time now, Work& work);

  std::map<std::string_view, ByLocation> queues_;
  std::map<const Host*, size_t> match_of_;  // Its place in the plan's matches.
};

}  // namespace fleet::matchmaker
