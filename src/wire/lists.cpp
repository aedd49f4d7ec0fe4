#include "wire/lists.h"

#include <algorithm>
#include <set>

namespace fleet::wire {

bool List::contains(std::string_view value) const { return std::ranges::find(values, value) != values.end(); }

void List::resize(int64_t new_capacity) {
  capacity = new_capacity;
  if (room() < 0) values.resize(capacity);
}

void List::add(const Values& more) {
  values.reserve(values.size() + more.size());  // So that the views below stay valid.
  std::set<std::string_view> present(values.begin(), values.end());
  for (const std::string& value : more) {
    if (room() > 0 && present.insert(value).second) values.push_back(value);
  }
}

void List::remove(const Values& gone) {
  const std::set<std::string_view> unwanted(gone.begin(), gone.end());
  std::erase_if(values, [&](const std::string& value) { return unwanted.contains(value); });
}

void List::replace(const Values& wanted) {
  const std::set<std::string_view> kept(wanted.begin(), wanted.end());
  std::erase_if(values, [&](const std::string& value) { return !kept.contains(value); });
  add(wanted);
}

size_t json_bytes(const Values& values) { return values.empty() ? 0 : Json(values).dump().size(); }

size_t json_bytes(const Lists& lists) {
  size_t bytes = 0;
  for (const auto& [name, list] : lists) bytes += json_bytes(list.values);
  return bytes;
}

Values read_values(const Field& field) {
  Values values;
  for (const Field& item : field.items(kMaxListCapacity)) values.push_back(item.text(0, kMaxListValueLength));
  return values;
}

}  // namespace fleet::wire
