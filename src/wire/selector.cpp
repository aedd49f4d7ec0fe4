#include "wire/selector.h"

#include <algorithm>

#include "base/text.h"
#include "wire/labels.h"

namespace fleet::wire {
namespace {

constexpr std::string_view kSeats = "players";

// No counter's name has a colon.
std::string claim_on_list(const std::string& name) { return "list:" + name; }

int64_t amount_of(const Claims& claims, std::string_view name) {
  const auto found = claims.find(name);
  return found == claims.end() ? 0 : found->second;
}

bool passes(const LabelFilter& filter, const Meta& labels) {
  const auto found = labels.find(filter.key);
  const bool exists = found != labels.end();
  const bool is_listed = exists && std::ranges::binary_search(filter.values, found->second);
  switch (filter.op) {
    case LabelFilter::Op::in: return is_listed;
    case LabelFilter::Op::not_in: return !is_listed;
    case LabelFilter::Op::exists: return exists;
    default: return !exists;
  }
}

std::optional<int64_t> read_amount(const Field& field, int64_t most = INT64_MAX) {
  const auto amount = field.proto_integer();
  if (amount.value_or(0) < 0) field.fail("must not be negative", kSenseless);
  if (amount > most) field.fail(cat("may be at most ", most), kSenseless);
  return amount;
}

Range read_range(const Field& filter, std::string_view min_key, std::string_view max_key) {
  const int64_t min = read_amount(filter[min_key]).value_or(0);
  const int64_t max = read_amount(filter[max_key]).value_or(0);
  if (max != 0 && max < min) filter[max_key].fail(cat("must be at least ", min_key, ", or 0 for no limit"), kSenseless);
  return {min, max == 0 ? INT64_MAX : max};
}

Range read_available(const Field& filter) { return read_range(filter, "minAvailable", "maxAvailable"); }

auto named(const Field& field) { return field.members(kMaxFilters, kMaxMetaKeyLength); }

LabelFilter read_expression(const Field& field) {
  LabelFilter filter{
      field["key"].text(1, kMaxMetaKeyLength),
      static_cast<LabelFilter::Op>(read_enum(field["operator"], {"In", "NotIn", "Exists", "DoesNotExist"})),
      read_values(field["values"])};
  if (filter.values.empty() != (filter.op >= LabelFilter::Op::exists)) {
    field["values"].fail("is required by In and NotIn, and by nothing else", kSenseless);
  }
  std::ranges::sort(filter.values);
  return filter;
}

Meta read_entries(const Field& field, bool are_labels) {
  constexpr size_t kMaxEntries = 256;
  Meta entries;
  for (const auto& [key, value] : field.members(kMaxEntries, kMaxMetaKeyLength)) {
    entries[key] = value.text(0, kMaxAnnotationBytes);
    if (!is_label_key(key)) value.fail(cat("is no valid key: its name ", kLabelRule), kSenseless);
    if (key.starts_with("pingcore.io/")) value.fail("belongs to the platform", kSenseless);
    if (are_labels && !is_label_value(entries[key])) value.fail(kLabelRule, kSenseless);
  }
  return entries;
}

CounterAction read_counter_action(const Field& field) {
  const std::string action = field["action"].text_or("", 0, kMaxIdLength);
  const auto amount = read_amount(field["amount"]);
  if (amount && action != "Increment" && action != "Decrement") {
    field["action"].fail("must be Increment or Decrement", kSenseless);
  }
  if (!amount && !action.empty()) field["amount"].fail("is required with an action", kSenseless);
  const int64_t size = std::max<int64_t>(amount.value_or(0), 0);
  return {read_amount(field["capacity"]), action == "Decrement" ? -size : size};
}

}  // namespace

std::optional<int64_t> counter_room(const Status& status, const std::string& name, const Claims& coming) {
  const auto found = status.counters.find(name);
  if (found == status.counters.end()) return std::nullopt;
  const int64_t listed = name == kSeats ? amount_of(coming, claim_on_list(name)) : 0;
  return std::max<int64_t>(found->second.free - std::max(amount_of(coming, name), listed), 0);
}

std::optional<int64_t> list_room(const Status& status, const std::string& name, const Claims& coming) {
  const auto found = status.lists.find(name);
  if (found == status.lists.end()) return std::nullopt;
  const int64_t room = std::max<int64_t>(found->second.room() - amount_of(coming, claim_on_list(name)), 0);
  // A place among the players may be held for someone who has yet to arrive.
  return name == kSeats ? std::min(room, counter_room(status, name, coming).value_or(room)) : room;
}

bool Selector::admits(const Status& status, const Claims& coming) const {
  const auto counter_passes = [&](const CounterFilter& filter) {
    const auto room = counter_room(status, filter.name, coming);
    if (!room || !filter.available.holds(*room)) return false;
    const CounterStatus& counter = status.counters.at(filter.name);
    return filter.count.holds(counter.count + std::min(amount_of(coming, filter.name), INT64_MAX - counter.count));
  };
  const auto list_passes = [&](const ListFilter& filter) {
    const auto room = list_room(status, filter.name, coming);
    return room && filter.available.holds(*room) &&
           (filter.contains.empty() || status.lists.at(filter.name).contains(filter.contains));
  };
  return std::ranges::all_of(labels, [&](const LabelFilter& filter) { return passes(filter, status.meta); }) &&
         std::ranges::all_of(counters, counter_passes) && std::ranges::all_of(lists, list_passes);
}

Claims Actions::claims() const {
  constexpr int64_t kLargest = INT32_MAX;  // So that no sum of them overflows.
  Claims taken;
  for (const auto& [name, action] : counters) {
    if (action.change > 0) taken[name] = std::min(action.change, kLargest);
  }
  for (const auto& [name, action] : lists) {
    if (!action.add.empty()) taken[claim_on_list(name)] = std::ssize(action.add);
  }
  return taken;
}

size_t read_enum(const Field& field, std::initializer_list<std::string_view> names) {
  if (!field || field.json() == "") return 0;  // Protobuf's JSON leaves out an enum's first value.
  for (size_t index = 0; const std::string_view name : names) {
    if (lower(field.json().text()) == lower(name) || field.json() == Json(index)) return index;
    ++index;
  }
  field.fail(cat("must be one of: ", join({names.begin(), names.end()}, ", ")), kSenseless);
  return 0;
}

Selector read_selector(const Field& field) {
  Selector selector{.wants_allocated = read_enum(field["gameServerState"], {"READY", "ALLOCATED"}) == 1,
                    .source = field.json()};
  for (const auto& [key, value] : named(field["matchLabels"])) {
    selector.labels.push_back({key, LabelFilter::Op::in, {value.text(0, kMaxMetaBytes)}});
  }
  for (const Field& one : field["matchExpressions"].items(kMaxFilters)) selector.labels.push_back(read_expression(one));
  for (const auto& [name, one] : named(field["counters"])) {
    selector.counters.push_back({name, read_range(one, "minCount", "maxCount"), read_available(one)});
  }
  if (const Field players = field["players"]) selector.counters.push_back({"players", {}, read_available(players)});
  for (const auto& [name, one] : named(field["lists"])) {
    selector.lists.push_back({name, one["containsValue"].text_or("", 0, kMaxListValueLength), read_available(one)});
  }
  return selector;
}

Actions read_actions(const Field& request) {
  const Field older = request["metaPatch"];
  const Field metadata = request["metadata"] ? request["metadata"] : older;
  Actions actions{
      .labels = read_entries(metadata["labels"], true),
      .annotations = read_entries(metadata["annotations"], false),
      .source = {
          {"metadata", metadata.json()}, {"counters", request["counters"].json()}, {"lists", request["lists"].json()}}};
  for (const auto& [name, one] : named(request["counters"])) actions.counters[name] = read_counter_action(one);
  for (const auto& [name, one] : named(request["lists"])) {
    actions.lists[name] = {read_amount(one["capacity"], kMaxListCapacity), read_values(one["addValues"]),
                           read_values(one["deleteValues"])};
  }
  return actions;
}

}  // namespace fleet::wire
