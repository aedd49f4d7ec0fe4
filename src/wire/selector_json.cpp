#include <algorithm>

#include "base/text.h"
#include "wire/labels.h"
#include "wire/selector.h"

namespace fleet::wire {
namespace {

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
