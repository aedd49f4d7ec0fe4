#pragma once

#include "wire/status.h"

// The filters and actions of Agones's allocation request. They travel as their caller wrote them, so Discovery, which
// suggests a server, and its agent, which decides, read and apply them with this same code.
namespace fleet::wire {

// The code of an error in a request that is well formed, but makes no sense.
inline constexpr ErrorCode kSenseless = "senseless";
inline constexpr size_t kMaxFilters = 64;  // Of each kind in one selector, and of each kind of action.

struct Range {
  int64_t min = 0;
  int64_t max = INT64_MAX;

  bool holds(int64_t value) const { return value >= min && value <= max; }
};

struct LabelFilter {
  enum class Op : uint8_t { in, not_in, exists, does_not_exist };
  std::string key;
  Op op = Op::in;
  Values values;  // Sorted.
};

struct CounterFilter {
  std::string name;
  Range count;
  Range available;
};

struct ListFilter {
  std::string name;
  std::string contains;
  Range available;
};

struct Selector {
  bool wants_allocated = false;
  std::vector<LabelFilter> labels;
  std::vector<CounterFilter> counters;
  std::vector<ListFilter> lists;
  Json source;

  // By all but its state. `coming` is what other requests are about to take.
  bool admits(const Status& status, const Claims& coming = {}) const;
};

struct CounterAction {
  std::optional<int64_t> capacity;
  int64_t change = 0;
};

struct ListAction {
  std::optional<int64_t> capacity;
  Values add;
  Values remove;
};

struct Actions {
  Meta labels;
  Meta annotations;
  ByName<CounterAction> counters;
  ByName<ListAction> lists;
  Json source;

  Claims claims() const;  // The room that they take.
};

// What is left to sell, or nothing if the server has no such counter or list.
std::optional<int64_t> counter_room(const Status& status, const std::string& name, const Claims& coming);
std::optional<int64_t> list_room(const Status& status, const std::string& name, const Claims& coming);

Selector read_selector(const Field& field);
Actions read_actions(const Field& request);

// Protobuf's JSON gives an enum by name or by number, and leaves out the first.
size_t read_enum(const Field& field, std::initializer_list<std::string_view> names);

}  // namespace fleet::wire
