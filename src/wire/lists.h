#pragma once

#include "base/field.h"

namespace fleet::wire {

inline constexpr size_t kMaxLists = 64;
inline constexpr int64_t kMaxListCapacity = 1000;
inline constexpr size_t kMaxListValueLength = 1024;
inline constexpr size_t kMaxListBytes = 128 << 10;  // Of all values together, as JSON, so that a status fits its frame.

using Values = std::vector<std::string>;

// Distinct values in the order they came, and never more of them than its capacity.
struct List {
  int64_t capacity = 0;
  Values values;

  int64_t room() const { return capacity - std::ssize(values); }
  bool contains(std::string_view value) const;

  void resize(int64_t new_capacity);  // Cuts the tail.
  void add(const Values& more);       // Those that are new, while there is room.
  void remove(const Values& gone);
  void replace(const Values& wanted);  // Those that stay keep their places.

  bool operator==(const List&) const = default;
  static void fields(auto& self, auto& field) { field("capacity", self.capacity)("values", self.values); }
};

using Lists = std::map<std::string, List, std::less<>>;

size_t json_bytes(const Values& values);
size_t json_bytes(const Lists& lists);

Values read_values(const Field& field);

}  // namespace fleet::wire
