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
  // Copied, so that a search does not fetch the ticket of each partner that it weighs.
  int64_t party_size = ticket->party_size;
  int64_t smallest_match = ticket->smallest_match();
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

  explicit Grouping(Time now) : now_(now) {}

  Index add(const Ticket& ticket, const Places& places);  // Oldest first, and all before any group is formed.
  bool is_waiting(Index index) const { return waiting_[index]; }

  // Call it for each that is still waiting, oldest first.
  std::optional<Group> form_around(Index oldest, const Places& open);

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
  bool can_play_together(Index oldest, const std::vector<Index>& partners, int64_t size) const;
  Lineup& lineup_of(Lane& lane, std::optional<std::string_view> attribute) const;

  std::vector<Candidate> all_;
  Compatibility compatibility_;
  Time now_;
  std::vector<bool> waiting_;
  int64_t players_ = 0;
  bool has_text_rules_ = false;
  std::map<int64_t, Lane> lanes_;
};

}  // namespace fleet::matchmaker
