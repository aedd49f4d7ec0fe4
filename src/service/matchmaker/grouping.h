#pragma once

#include <bitset>
#include <map>

#include "service/matchmaker/compatibility.h"
#include "service/matchmaker/sorted_tickets.h"
#include "service/matchmaker/work.h"

namespace fleet::matchmaker {

inline constexpr size_t kMaxLocations = 256;
using LocationSet = std::bitset<kMaxLocations>;  // Locations, by their number in one search.

struct TicketGroup {
  std::vector<const Ticket*> tickets;  // Oldest first.
  LocationSet shared;                  // Those that are open, and that all of them accept.
};

// Forms groups from tickets of one kind, around each ticket in turn. The search for a ticket's partners is bounded, and
// pauses whenever its work is used up.
class Grouping {
 public:
  using Index = SortedTickets::Index;  // Into the candidates, so a lower one is older.

  Grouping(Time now, Work& work) : now_(now), work_(work) {}

  void add(const Ticket& ticket, const LocationSet& places);  // Oldest first, and all before any group is formed.

  // Whose turn it is. Null once each has had its turn.
  const Ticket* anchor() const { return anchor_ < all_.size() ? all_[anchor_].ticket : nullptr; }
  // Goes on with the anchor's turn. A group's places were open when that turn began.
  std::optional<TicketGroup> advance(const LocationSet& open);
  const std::vector<const Ticket*>& left() const { return left_; }  // Those whose turn made no group.

 private:
  struct Candidate {
    const Ticket* ticket;
    LocationSet places;  // Where it may play.
    // Copied, so that a search does not fetch the ticket of each partner that it weighs.
    int64_t party_size = ticket->party_size;
    int64_t smallest_match = ticket->smallest_match();
  };

  // The tickets of one party size.
  struct Lane {
    std::vector<Index> members;
    // By an attribute, or by age. Built when asked for.
    std::map<std::optional<std::string_view>, SortedTickets> sortings;
  };

  // One level of a depth-first search for the oldest partners that fill a match exactly.
  struct Level {
    size_t next_partner;
    int64_t seats;
    LocationSet places;
  };

  // The anchor's turn. It tries each size of match from the largest down, first with a few partners and then with more.
  struct Turn {
    bool has_begun = false;
    bool has_spares = false;
    LocationSet places;
    int64_t size = 0;
    int64_t steps = 0;
    std::vector<Index> partners;
    std::vector<std::bitset<wire::kMaxSessionSize + 1>> sums;  // What the partners from here on can add up to.
    std::vector<Level> levels;                                 // Empty between two sizes.
    std::vector<Index> chosen;
  };

  const Ticket& ticket(Index index) const { return *all_[index].ticket; }
  void leave(Index index);
  bool accept_each_other(Index one, Index other);
  bool begin_turn(const LocationSet& open);
  void end_turn();
  void find_partners();
  bool begin_smaller_size();
  void try_next_partner();
  bool can_play_together();
  TicketGroup take_group();
  SortedTickets& sorted_tickets_of(Lane& lane, std::optional<std::string_view> attribute);

  Time now_;
  Work& work_;
  std::vector<Candidate> all_;
  Compatibility compatibility_;
  std::vector<bool> waiting_;
  int64_t players_ = 0;
  bool has_text_rules_ = false;
  std::map<int64_t, Lane> lanes_;
  Index anchor_ = 0;
  Turn turn_;
  std::vector<const Ticket*> left_;
};

}  // namespace fleet::matchmaker
