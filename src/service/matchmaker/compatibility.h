#pragma once

#include <map>
#include <optional>
#include <vector>

#include "service/matchmaker/ticket.h"

namespace fleet::matchmaker {

// Whether two tickets are inside each other's windows. A run asks this most of all, so the names and windows are
// worked out once and packed together, where a long queue still fits in the processor's cache.
class Compatibility {
 public:
  void add(const Ticket& ticket, Time now);  // Tickets are numbered as they come.

  bool between(size_t one, size_t other) const { return admits(one, other) && admits(other, one); }
  std::optional<double> value_of(size_t ticket, std::string_view attribute) const;

 private:
  struct Value {
    size_t attribute;
    double value;
  };
  struct Demand {
    size_t attribute;
    Window window;
  };
  struct Start {
    uint32_t values;
    uint32_t demands;
  };

  const Value* find_value(size_t ticket, size_t attribute) const;
  bool admits(size_t one, size_t other) const;

  std::map<std::string_view, size_t> numbers_;  // Of the attributes.
  std::vector<Value> values_;
  std::vector<Demand> demands_;
  std::vector<Start> starts_{Start{}};  // One for each ticket, and one past the last.
};

}  // namespace fleet::matchmaker
