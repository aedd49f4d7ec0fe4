#pragma once

#include <map>

#include "service/matchmaker/ticket.h"

namespace fleet::matchmaker {

// Whether two tickets are of different players, and inside each other's windows. A run asks this most of all, so the
// names and windows are worked out once and packed together, where a long queue still fits in the processor's cache.
class Compatibility {
 public:
  void add(const Ticket& ticket, Time now);  // Tickets are numbered as they come.

  bool between(size_t one, size_t other) const {
    return may_meet(one, other) && admits(one, other) && admits(other, one) && !share_a_player(one, other);
  }
  int64_t cost_of(size_t ticket) const { return costs_[ticket]; }  // Its part of the Work of one comparison.
  std::optional<double> value_of(size_t ticket, std::string_view attribute) const;

  // The attribute by whose order a ticket's partners are best looked for, and where in that order.
  static std::optional<std::pair<std::string_view, Window>> lead_of(const Ticket& ticket, Time now);

 private:
  struct Attribute {
    size_t name;
    Window window;  // Around its value. Endless if the ticket has no rule for it.
  };

  struct Origin {
    bool is_a_players;
    bool is_private;
  };

  // Anyone can be a player, so their own tickets and the studio's never share a private match.
  bool may_meet(size_t one, size_t other) const {
    return origins_[one].is_a_players == origins_[other].is_a_players ||
           (!origins_[one].is_private && !origins_[other].is_private);
  }
  std::span<const Attribute> attributes_of(size_t ticket) const;
  std::optional<double> value_of(size_t ticket, size_t name) const;
  bool admits(size_t one, size_t other) const;
  bool share_a_player(size_t one, size_t other) const;

  std::map<std::string_view, size_t> names_;
  std::vector<size_t> players_;  // Hashes of their ids, sorted for each ticket.
  std::vector<uint32_t> first_players_{0};
  std::vector<const Ticket*> with_text_rules_;  // Null for one without.
  std::vector<const wire::Traits*> traits_;
  std::vector<Origin> origins_;
  std::vector<int32_t> costs_;
  std::vector<Attribute> attributes_;
  std::vector<uint32_t> starts_{0};  // One for each ticket, and one past the last.
};

}  // namespace fleet::matchmaker
