#pragma once

#include <optional>

#include "config/config.h"
#include "wire/status.h"

namespace fleet::session {

struct CounterPatch {
  std::optional<int64_t> count;
  std::optional<int64_t> diff;
  std::optional<int64_t> capacity;
};

struct Counter {
  int64_t count = 0;
  int64_t capacity = 0;
  bool operator==(const Counter&) const = default;
};

// Counts and capacities, each from its best source: the game, then the agent's own tracking or the fleet's config.
class Counters {
 public:
  void declare(const std::vector<config::Counter>& declared);
  Result<> patch(const std::string& name, const CounterPatch& patch);
  void track(std::string_view name, std::optional<int64_t> count);  // What the agent sees for itself.
  void forget_game();

  std::optional<Counter> find(std::string_view name) const;
  wire::ByName<Counter> all() const;
  int64_t count(std::string_view name) const { return find(name).value_or(Counter{}).count; }
  bool is_counted_by_game(std::string_view name) const;

 private:
  struct Sources {
    std::optional<int64_t> game_count;
    std::optional<int64_t> game_capacity;
    std::optional<int64_t> tracked_count;
    std::optional<int64_t> declared_capacity;
    bool patched = false;

    bool exists() const { return patched || declared_capacity; }
    Counter value() const;
  };

  wire::ByName<Sources> sources_;
};

}  // namespace fleet::session
