#include "service/fleet/listing.h"

#include <algorithm>

#include "base/text.h"

namespace fleet::service {

namespace {

constexpr double kLatencyStep = 25;

bool same_letter(char any_case, char lower_case) {
  return (any_case >= 'A' && any_case <= 'Z' ? any_case + ('a' - 'A') : any_case) == lower_case;
}

bool equals(std::string_view value, std::string_view wanted) {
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
  const Card* card = nullptr;
};

Row row_of(const Card& card, const ListQuery& query) {
  switch (query.order) {
    case ListQuery::Order::players: return {.number = static_cast<double>(card.players().count)};
    case ListQuery::Order::name: return {.text = lower(card.name())};
    case ListQuery::Order::updated_at: return {.number = static_cast<double>(epoch_ms(card.updated_at()))};
    case ListQuery::Order::latency: {
      const double latency = query.selection.latency.to(card.location());
      return {.missing = latency == matchmaker::Latency::kUnmeasured, .number = latency};
    }
    case ListQuery::Order::meta: break;
  }
  const auto value = card.meta(query.meta_key);
  if (!value) return {.missing = true};
  if (const auto number = parse_number(*value)) return {.number = *number};
  return {.is_text = true, .text = lower(*value)};
}

}  // namespace

bool contains_ignoring_case(std::string_view text, std::string_view lower_part) {
  return lower_part.empty() || !std::ranges::search(text, lower_part, same_letter).empty();
}

bool Condition::holds(const Card& card) const {
  const auto found = card.meta(key);
  if (!found) return op == Op::ne;
  const std::string_view value = *found;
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

bool Selection::admits(const Card& card) const {
  return card.players().free >= seats && (version.empty() || version == card.version()) &&
         std::ranges::all_of(conditions, [&](const Condition& one) { return one.holds(card); }) &&
         (!latency.ceiling || latency.allows(card.location())) && contains_ignoring_case(card.name(), search);
}

Page list_servers(const Index& index, const ListQuery& query) {
  std::vector<Row> rows;
  index.in_rotation().for_each([&](const Card& card) {
    if (query.selection.admits(card)) rows.emplace_back(row_of(card, query)).card = &card;
  });
  const auto before = [&](const Row& one, const Row& other) {
    if (one.missing != other.missing) return other.missing;
    const auto order =
        std::tie(one.is_text, one.number, one.text) <=> std::tie(other.is_text, other.number, other.text);
    return std::is_eq(order) ? one.card->id() < other.card->id() : std::is_lt(order) != query.reversed;
  };
  const size_t first = std::min(query.offset, rows.size());
  const size_t last = std::min(first + query.limit, rows.size());
  std::partial_sort(rows.begin(), rows.begin() + static_cast<ptrdiff_t>(last), rows.end(), before);

  Page page{.total = rows.size()};
  for (size_t i = first; i < last; ++i) page.servers.push_back(&rows[i].card->server());
  return page;
}

const Server* pick_for_quick_join(const Index& index, const Selection& selection, const std::set<ServerId>& refused) {
  const Server* best = nullptr;
  std::tuple<int64_t, int64_t, int64_t, std::string_view> best_rank;
  index.in_rotation().for_each([&](const Card& card) {
    if (!selection.admits(card)) return;
    const wire::CounterStatus& players = card.players();
    const std::tuple rank{static_cast<int64_t>(selection.latency.to(card.location()) / kLatencyStep),
                          players.free - players.capacity, players.free, card.id()};
    if ((best != nullptr && rank >= best_rank) || refused.contains(card.server().identity.id)) return;
    best = &card.server();
    best_rank = rank;
  });
  return best;
}

}  // namespace fleet::service
