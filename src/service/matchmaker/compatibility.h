#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "service/matchmaker/ticket.h"

namespace fleet::matchmaker {

// Whether two tickets are of different players, and inside each other's windows. A run asks this most of all, so the
// names and windows are worked out once and packed together, where a long queue still fits in the processor's cache.
class Compatibility {
 public:
  void add(const Ticket& ticket, Time now);  // Tickets are numbered as they come.

  bool between(size_t one, size_t other) const {
    return (players_[one] == kAnonymous || players_[one] != players_[other]) && admits(one, other) &&
           admits(other, one);
  }
  std::optional<double> value_of(size_t ticket, std::string_view attribute) const;

 private:
  static constexpr size_t kAnonymous = 0;

  struct Attribute {
    size_t name;
    Window window;  // Around its value. Endless if the ticket has no rule for it.
  };

  std::span<const Attribute> attributes_of(size_t ticket) const;
  std::optional<double> value_of(size_t ticket, size_t name) const;
  bool admits(size_t one, size_t other) const;

  std::map<std::string_view, size_t> names_;
  std::vector<size_t> players_;  // Hashes of their ids.
  std::vector<Attribute> attributes_;
  std::vector<uint32_t> starts_{0};  // One for each ticket, and one past the last.
};

}  // namespace fleet::matchmaker
