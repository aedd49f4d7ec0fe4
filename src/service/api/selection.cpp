#include "service/api/selection.h"

#include <algorithm>

#include "base/text.h"
#include "service/index/case_folding.h"

namespace fleet::api {

namespace {

using service::ListQuery;
using service::MetaFilter;
using service::Selection;

constexpr size_t kMaxInValues = 100;
constexpr int64_t kMaxLimit = 500;
constexpr auto kUnknownOperator = "has an unknown operator: use eq, ne, gt, ge, lt, le, contains or in";
constexpr ErrorCode kIgnored = "ignored";  // As an error's code: the list goes on without that parameter.

std::vector<std::string> split_values(std::string_view text) {
  std::vector<std::string> values;
  for (const std::string_view one : split(text, ',')) values.emplace_back(trim(one));
  return values;
}

Result<> add_condition(Selection& selection, std::string_view key, std::string_view op,
                       std::vector<std::string> values) {
  const auto* found = std::ranges::find(MetaFilter::kOps, op);
  if (found == MetaFilter::kOps.end()) return Error{kUnknownOperator, kIgnored};
  if (values.empty() || values.size() > kMaxInValues) return Error{cat("needs 1 to ", kMaxInValues, " values")};
  size_t total = values.size();
  for (const MetaFilter& earlier : selection.conditions) total += earlier.value_count();
  if (selection.conditions.size() == Selection::kMaxConditions || total > Selection::kMaxValues) {
    return Error{cat("is one too many: at most ", Selection::kMaxConditions, " filters, with ", Selection::kMaxValues,
                     " values in all")};
  }
  selection.conditions.emplace_back(std::string(key), static_cast<MetaFilter::Op>(found - MetaFilter::kOps.begin()),
                                    std::move(values));
  return {};
}

// "KEY" or "KEY[op]".
Result<> read_condition(std::string_view name, const std::string& value, Selection& selection) {
  const size_t bracket = name.ends_with(']') ? name.rfind('[') : std::string_view::npos;
  const std::string_view op =
      bracket == std::string_view::npos ? "eq" : name.substr(bracket + 1, name.size() - bracket - 2);
  return add_condition(selection, name.substr(0, bracket), op, op == "in" ? split_values(value) : std::vector{value});
}

Result<> read_sort(std::string_view value, ListQuery& list) {
  constexpr std::array<std::string_view, 4> kOrders = {"players", "name", "updatedAt", "latency"};
  const bool reversed = value.starts_with('-');
  value.remove_prefix(reversed ? 1 : 0);
  const auto* found = std::ranges::find(kOrders, value);
  if (found == kOrders.end() && !value.starts_with("meta.")) {
    return Error{"must be players, name, updatedAt, latency or meta.KEY, with - to reverse", kIgnored};
  }
  list.reversed = reversed;
  list.order = static_cast<ListQuery::SortKey>(found - kOrders.begin());
  if (found == kOrders.end()) list.meta_key = value.substr(5);
  return {};
}

Result<> read_latency(std::string_view name, const std::string& value, matchmaker::Latency& latency) {
  const double milliseconds = parse_number(value).value_or(-1);
  if (milliseconds < 0 || milliseconds > matchmaker::Latency::kLongest) {
    return Error{"must be a number from 0 to 60000", kIgnored};
  }
  if (name == "maxLatencyMs") {
    latency.ceiling = milliseconds;
  } else if (latency.measured.size() < matchmaker::Latency::kMaxEntries) {
    latency.set(name.substr(name.find('.') + 1), milliseconds);
  } else {
    return Error{"is one too many: at most 32 latencies", kIgnored};
  }
  return {};
}

Result<> read_paging(std::string_view name, const std::string& value, ListQuery& list) {
  const auto number = parse_integer(value);
  if (!number) return Error{"must be a whole number"};
  if (name == "limit") list.limit = static_cast<size_t>(std::clamp<int64_t>(*number, 1, kMaxLimit));
  if (name == "offset") list.offset = static_cast<size_t>(std::max<int64_t>(*number, 0));
  return {};
}

Result<> read_parameter(std::string_view name, const std::string& value, ListQuery& list) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"search", "version", "hasSlots", "sort", "limit", "offset", "maxLatencyMs", "meta.KEY", "latency.ID"});
  if (name.starts_with("meta.")) return read_condition(name.substr(5), value, list.selection);
  if (value.empty()) return {};
  if (name.starts_with("latency.") || name == "maxLatencyMs") return read_latency(name, value, list.selection.latency);
  if (name == "sort") return read_sort(value, list);
  if (name == "limit" || name == "offset") return read_paging(name, value, list);
  if (name == "search") {
    list.selection.search = service::fold_case(value);
  } else if (name == "version") {
    list.selection.version = value;
  } else if (name == "hasSlots") {
    if (value != "true" && value != "1" && value != "false" && value != "0") return Error{"must be true or false"};
    list.selection.seats = 1;
    list.selection.only_full = value == "false" || value == "0";
  } else {
    return Error{cat("is not a known parameter; the nearest is \"", nearest(name, kNames), "\""), kIgnored};
  }
  return {};
}

std::vector<std::string> read_values(const Field& field, bool is_list) {
  if (is_list && field.json().as<std::string>() != nullptr) return split_values(field.json().text());
  std::vector<std::string> values;
  for (const Field& one : is_list ? field.items(kMaxInValues) : std::vector<Field>{field}) {
    const Json& value = one.json();
    values.push_back(value.number() || value.as<bool>() != nullptr ? value.dump() : one.text(0, wire::kMaxMetaBytes));
  }
  return values;
}

void read_filter(const std::string& key, const Field& test, Selection& selection, Warnings& warnings) {
  if (!test) return;
  const bool has_operators = test.json().as<Json::Object>() != nullptr;
  for (const auto& [op, operand] : has_operators ? test.members(MetaFilter::kOps.size(), kMaxIdLength)
                                                 : std::vector{std::pair{std::string("eq"), test}}) {
    if (std::ranges::count(MetaFilter::kOps, op) == 0) {
      if (warnings.size() < kMaxWarnings) warnings.push_back(cat("filters.", key, ".", op, " ", kUnknownOperator));
    } else if (const Result<> added = add_condition(selection, key, op, read_values(operand, op == "in")); !added) {
      operand.fail(added.error().message);
    }
  }
}

}  // namespace

Result<ListQuery> read_list_query(const Query& query, Warnings& warnings) {
  ListQuery list;
  for (const auto& [name, value] : query) {
    const Result<> read = read_parameter(name, value, list);
    if (read) continue;
    std::string problem = cat(name.substr(0, kMaxIdLength), " ", read.error().message);
    if (read.error().code != kIgnored) return Error{problem};
    if (warnings.size() < kMaxWarnings) warnings.push_back(std::move(problem));
  }
  if (matchmaker::Latency& latency = list.selection.latency; latency.measured.empty()) {
    if (latency.ceiling) warnings.emplace_back("maxLatencyMs needs latency.ID parameters");
    latency.ceiling.reset();
    if (list.order == ListQuery::SortKey::latency) {
      warnings.emplace_back("sort=latency needs latency.ID parameters");
      list.order = ListQuery().order;
      list.reversed = ListQuery().reversed;
    }
  }
  return list;
}

Selection read_selection(const Field& body, Warnings& warnings) {
  Selection selection{.latency = matchmaker::read_latency(body),
                      .takes_untrusted = body["includeUntrusted"].boolean_or(false)};
  for (const auto& [key, test] :
       body.unless_empty("filters").members(Selection::kMaxConditions, wire::kMaxMetaKeyLength)) {
    // Keys are the meta's, but an allocation's form, {version, meta: {…}}, means here what it means there.
    if (key == "version" && test.json().as<std::string>() != nullptr) {
      selection.version = test.json().text();
    } else if (key == "meta" && test.json().as<Json::Object>() != nullptr) {
      for (const auto& [inner_key, inner] : test.members(Selection::kMaxConditions, wire::kMaxMetaKeyLength)) {
        read_filter(inner_key, inner, selection, warnings);
      }
    } else {
      read_filter(key, test, selection, warnings);
    }
  }
  return selection;
}

}  // namespace fleet::api
