#include "service/fleet/listing.h"

#include <algorithm>

#include "base/text.h"
#include "config/config.h"

namespace fleet::service {

namespace {

using config::kPlayers;

constexpr double kLatencyStep = 25;

bool same_letter(char any_case, char lower_case) {
  return (any_case >= 'A' && any_case <= 'Z' ? any_case + ('a' - 'A') : any_case) == lower_case;
}

bool equals(const std::string& value, const std::string& wanted) {
  if (std::ranges::equal(value, wanted, same_letter)) return true;
  const auto number = parse_number(value);
  return number && number == parse_number(wanted);
}

// Each server's place in the order, worked out once. Those without a value come last in either direction.
struct Row {
  bool missing = false;
  bool is_text = false;
  double number = 0;
  std::string text;
  size_t position = 0;  // In the order of ids.
  const Server* server = nullptr;
};

Row row_of(const Server& server, const ListQuery& query) {
  switch (query.order) {
    case ListQuery::Order::players: return {.number = static_cast<double>(server.counter(kPlayers).count)};
    case ListQuery::Order::name: return {.text = lower(server.identity.name)};
    case ListQuery::Order::updated_at: return {.number = static_cast<double>(epoch_ms(server.updated_at))};
    case ListQuery::Order::latency: {
      const double latency = query.selection.latency.to(server.location());
      return {.missing = latency == matchmaker::Latency::kUnmeasured, .number = latency};
    }
    case ListQuery::Order::meta: break;
  }
  const auto value = server.status.meta.find(query.meta_key);
  if (value == server.status.meta.end()) return {.missing = true};
  if (const auto number = parse_number(value->second)) return {.number = *number};
  return {.is_text = true, .text = lower(value->second)};
}

}  // namespace

bool contains_ignoring_case(std::string_view text, std::string_view lower_part) {
  return lower_part.empty() || !std::ranges::search(text, lower_part, same_letter).empty();
}

bool Condition::holds(const wire::Meta& meta) const {
  const auto found = meta.find(key);
  if (found == meta.end()) return op == Op::ne;
  const std::string& value = found->second;
  if (op == Op::contains) return contains_ignoring_case(value, values.front());
  if (op == Op::eq || op == Op::ne || op == Op::in) {
    return std::ranges::any_of(values, [&](const std::string& wanted) { return equals(value, wanted); }) !=
           (op == Op::ne);
  }
  const auto has = parse_number(value);
  const auto bound = parse_number(values.front());
  if (!has || !bound) return false;
  if (*has == *bound) return op == Op::ge || op == Op::le;
  return (*has > *bound) == (op == Op::gt || op == Op::ge);
}

bool Selection::admits(const Server& server) const {
  return server.in_rotation() && (version.empty() || version == server.identity.version) &&
         std::ranges::all_of(conditions, [&](const Condition& one) { return one.holds(server.status.meta); }) &&
         (seats == 0 || server.free(kPlayers) >= seats) && (!latency.ceiling || latency.allows(server.location())) &&
         contains_ignoring_case(server.identity.name, search);
}

Page list_servers(const Index& index, const ListQuery& query) {
  std::vector<Row> rows;
  for (const auto& [id, server] : index.servers()) {
    if (!query.selection.admits(server)) continue;
    Row& row = rows.emplace_back(row_of(server, query));
    row.position = rows.size();
    row.server = &server;
  }
  const auto before = [&](const Row& one, const Row& other) {
    if (one.missing != other.missing) return other.missing;
    const auto order =
        std::tie(one.is_text, one.number, one.text) <=> std::tie(other.is_text, other.number, other.text);
    return std::is_eq(order) ? one.position < other.position : std::is_lt(order) != query.reversed;
  };
  const size_t first = std::min(query.offset, rows.size());
  const size_t last = std::min(first + query.limit, rows.size());
  std::partial_sort(rows.begin(), rows.begin() + static_cast<ptrdiff_t>(last), rows.end(), before);

  Page page{.total = rows.size()};
  for (size_t i = first; i < last; ++i) page.servers.push_back(rows[i].server);
  return page;
}

const Server* pick_for_quick_join(const Index& index, const Selection& selection, const std::set<ServerId>& refused) {
  const Server* best = nullptr;
  std::tuple<int64_t, int64_t, int64_t> best_rank;
  for (const auto& [id, server] : index.servers()) {
    if (!selection.admits(server) || refused.contains(id)) continue;
    const int64_t free = server.free(kPlayers);
    const std::tuple rank{static_cast<int64_t>(selection.latency.to(server.location()) / kLatencyStep),
                          free - server.counter(kPlayers).capacity, free};
    if (best != nullptr && rank >= best_rank) continue;
    best = &server;
    best_rank = rank;
  }
  return best;
}

}  // namespace fleet::service
