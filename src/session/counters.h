#pragma once

#include "config/config.h"
#include "wire/selector.h"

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
  Result<> patch(const std::string& name, const CounterPatch& patch);   // Creates and clamps, as the contract says.
  Result<> update(const std::string& name, const CounterPatch& patch);  // Refuses instead, as Agones does.
  void apply(const wire::ByName<wire::CounterAction>& actions);
  void track(std::string_view name, std::optional<int64_t> count);  // What the agent sees for itself.
  void forget_game();

  std::optional<Counter> find(std::string_view name) const;
  wire::ByName<Counter> all() const;
  bool is_counted_by_game(std::string_view name) const;
  std::optional<int64_t> chosen_capacity(std::string_view name) const;  // Nothing, if it is only assumed.

 private:
  struct Sources {
    std::optional<int64_t> game_count;
    std::optional<int64_t> game_capacity;
    std::optional<int64_t> tracked_count;
    std::optional<config::Counter> declared;
    bool patched = false;

    bool exists() const { return patched || declared; }
    int64_t first_count() const { return declared ? declared->count : 0; }
    Counter value() const;
    void set(Counter next, bool with_count, bool with_capacity);
  };

  wire::ByName<Sources> sources_;
};

}  // namespace fleet::session
