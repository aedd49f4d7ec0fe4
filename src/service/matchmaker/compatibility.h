#pragma once

#include <vector>

#include "service/matchmaker/ticket.h"

namespace fleet::matchmaker {

// Whether two tickets are inside each other's windows. A run asks this most of all, so the names and windows are
// worked out once and packed together, where a long queue still fits in the processor's cache.
class Compatibility {
 public:
  Compatibility(const std::vector<const Ticket*>& tickets, Time now);

  bool between(size_t one, size_t other) const { return admits(one, other) && admits(other, one); }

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

  bool admits(size_t one, size_t other) const;

  std::vector<Value> values_;
  std::vector<Demand> demands_;
  std::vector<Start> starts_;  // One for each ticket, and one past the last.
};

}  // namespace fleet::matchmaker
