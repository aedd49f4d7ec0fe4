#pragma once

#include <bitset>
#include <map>
#include <vector>

#include "service/matchmaker/compatibility.h"
#include "service/matchmaker/lineup.h"
#include "service/matchmaker/ticket.h"

namespace fleet::matchmaker {

inline constexpr size_t kMaxLocations = 256;
using Places = std::bitset<kMaxLocations>;  // Locations, by their number in one run.

struct Candidate {
  const Ticket* ticket;
  Places places;  // Where it may play.
};

struct Group {
  std::vector<const Ticket*> tickets;  // Oldest first.
  Places shared;                       // Those that are open, and that all of them accept.
};

// Forms groups from tickets of one queue and size. The search for each ticket's partners is bounded, so a run takes
// about as much longer as there are more tickets.
class Grouping {
 public:
  using Index = Lineup::Index;  // Into the candidates, so a lower one is older.

  Grouping(std::vector<Candidate> oldest_first, Time now);

  // Call it once for each candidate. It takes the oldest that is left, and finds it a group if it has none yet.
  std::optional<Group> form_next(const Places& open);

 private:
  // The tickets of one party size.
  struct Lane {
    std::vector<Index> members;
    std::map<std::optional<std::string_view>, Lineup> lineups;  // By an attribute, or by age. Built when asked for.
  };

  const Ticket& ticket(Index index) const { return *all_[index].ticket; }
  void leave(Index index);
  std::optional<Group> form(Index oldest, const Places& places, int64_t smallest, size_t spares);
  std::vector<Index> partners_of(Index oldest, const Places& places, size_t spares);
  Lineup& lineup_of(Lane& lane, std::optional<std::string_view> attribute) const;

  std::vector<Candidate> all_;
  Compatibility compatibility_;
  Time now_;
  Index next_ = 0;
  std::vector<bool> waiting_;
  int64_t players_ = 0;
  std::map<int64_t, Lane> lanes_;
};

}  // namespace fleet::matchmaker
