#include "session/lists.h"

#include <algorithm>

#include "session/refusals.h"

namespace fleet::session {

namespace {

bool is_too_long(std::string_view value) { return count_characters(value) > wire::kMaxListValueLength; }

Error value_too_long() { return {cat("a list's value may have at most ", wire::kMaxListValueLength, " characters")}; }

}  // namespace

void Lists::declare(const wire::Lists& declared) {
  if (declared == *declared_) return;
  const bool is_untouched = current_ == declared_;
  declared_ = std::make_shared<wire::Lists>(declared);
  if (is_untouched) current_ = declared_;
}

Result<> Lists::adopt(wire::Lists next) {
  if (wire::json_bytes(next) > wire::kMaxListBytes) {
    return refused("out of range. A server's lists may hold at most ", wire::kMaxListBytes, " bytes of values");
  }
  if (next != *current_) current_ = std::make_shared<wire::Lists>(std::move(next));
  return {};
}

Result<> Lists::update(const std::string& name, const ListPatch& patch) {
  wire::Lists next = *current_;
  wire::List& list = next.at(name);
  const int64_t capacity = patch.capacity.value_or(list.capacity);
  if (capacity < 0 || capacity > wire::kMaxListCapacity) {
    return refused("out of range. A list's capacity must be from 0 to ", wire::kMaxListCapacity);
  }
  if (patch.values && std::ranges::any_of(*patch.values, is_too_long)) return value_too_long();
  list.capacity = capacity;
  if (patch.values) list.replace(*patch.values);
  list.resize(capacity);
  return adopt(std::move(next));
}

Result<> Lists::add(const std::string& name, const std::string& value) {
  const wire::List& list = current_->at(name);
  if (is_too_long(value)) return value_too_long();
  if (list.room() == 0) return refused("out of range. The list ", name, " is at its capacity of ", list.capacity);
  if (list.contains(value)) return refused("already exists. The list ", name, " has the value ", value);
  return apply({{name, {.add = {value}}}});
}

Result<> Lists::remove(const std::string& name, const std::string& value) {
  if (!current_->at(name).contains(value)) return refused("not found: the list ", name, " has no value ", value);
  return apply({{name, {.remove = {value}}}});
}

Result<> Lists::apply(const wire::ByName<wire::ListAction>& actions) {
  if (actions.empty()) return {};
  wire::Lists next = *current_;
  for (const auto& [name, action] : actions) {
    const auto found = next.find(name);
    if (found == next.end()) continue;
    wire::List& list = found->second;
    list.resize(action.capacity.value_or(list.capacity));
    list.add(action.add);
    list.remove(action.remove);
  }
  return adopt(std::move(next));
}

const wire::List* Lists::find(std::string_view name) const {
  const auto found = current_->find(name);
  return found == current_->end() ? nullptr : &found->second;
}

}  // namespace fleet::session
