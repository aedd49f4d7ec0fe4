#include "service/index/listing.h"

#include <algorithm>

#include "base/text.h"
#include "config/config.h"
#include "service/index/case_folding.h"

namespace fleet::service {

namespace {

constexpr double kLatencyStep = 25;

// Each server's place in the order, worked out once. Those without a value come last in either direction.
struct Row {
  bool missing = false;
  bool is_text = false;
  double number = 0;
  std::string_view text;
  int64_t players_descending = 0;
  const ListEntry* entry = nullptr;
};

Row row_of(const ListEntry& entry, const ListQuery& query) {
  switch (query.order) {
    case ListQuery::SortKey::players: return {.number = static_cast<double>(entry.players.count)};
    case ListQuery::SortKey::name: return {.text = entry.folded_name};
    case ListQuery::SortKey::updated_at: return {.number = static_cast<double>(epoch_ms(entry.updated_at))};
    case ListQuery::SortKey::latency: {
      const double latency = query.selection.latency.to(entry.location);
      return {.missing = latency == matchmaker::Latency::kUnmeasured,
              .number = latency,
              .players_descending = -entry.players.count};
    }
    case ListQuery::SortKey::meta: break;
  }
  const auto value = entry.folded_value(query.meta_key, false);
  if (!value) return {.missing = true};
  if (const auto number = parse_number(*value)) return {.number = *number};
  return {.is_text = true, .text = *value};
}

int64_t latency_steps_to(std::string_view location, const Selection& selection) {
  return static_cast<int64_t>(selection.latency.to(location) / kLatencyStep);
}

// Only a server that runs says how many seats it has, so this one is taken to have enough.
bool would_admit(const Selection& selection, const matchmaker::Offer& offer) {
  Server server{.identity = {.version = offer.version}, .status = {.meta = offer.meta}};
  server.status.has_private_labels = offer.has_private_labels || selection.fleet_hides_labels;
  server.deployment_info.needs_version = offer.needs_version;
  server.status.counters[std::string(config::kPlayers)] = {0, selection.seats, selection.seats};
  return selection.admits(ListEntry(server));
}

}  // namespace

MetaFilter::MetaFilter(std::string key, Op op, std::vector<std::string> values)
    : key_(std::move(key)), op_(op), values_(std::move(values)), bound_(parse_number(values_.front())) {
  for (std::string& value : values_) value = fold_case(value);
  std::ranges::sort(values_);
}

bool MetaFilter::holds(const ListEntry& entry, bool sees_private_labels) const {
  const auto value = entry.folded_value(key_, sees_private_labels);
  if (!value) return op_ == Op::ne;
  if (op_ == Op::contains) return value->find(values_.front()) != std::string_view::npos;
  if (op_ == Op::eq || op_ == Op::in) return std::binary_search(values_.begin(), values_.end(), *value);

  const auto number = bound_ ? parse_number(*value) : std::nullopt;
  if (op_ == Op::ne) return number ? number != bound_ : *value != values_.front();
  if (!number) return false;
  if (*number == *bound_) return op_ == Op::ge || op_ == Op::le;
  return (*number > *bound_) == (op_ == Op::gt || op_ == Op::ge);
}

bool Selection::admits(const ListEntry& entry) const {
  return (only_full ? entry.players.free == 0 : entry.players.free >= seats) &&
         (version.empty() ? !entry.needs_version : version == entry.version) &&
         std::ranges::all_of(conditions, [&](const MetaFilter& one) { return one.holds(entry, is_a_backends); }) &&
         (!latency.ceiling || latency.allows(entry.location)) &&
         entry.folded_name.find(search) != std::string_view::npos;
}

Page list_servers(Indexes indexes, const ListQuery& query) {
  std::vector<Row> rows;
  for (const ServerIndex* index : indexes) {
    for (const ListEntry& entry : index->open_to_all().entries()) {
      if (query.selection.admits(entry)) rows.emplace_back(row_of(entry, query)).entry = &entry;
    }
  }
  const auto before = [&](const Row& one, const Row& other) {
    if (one.missing != other.missing) return other.missing;
    const auto order =
        std::tie(one.is_text, one.number, one.text) <=> std::tie(other.is_text, other.number, other.text);
    if (std::is_neq(order)) return std::is_lt(order) != query.reversed;
    return std::tie(one.players_descending, one.entry->id) < std::tie(other.players_descending, other.entry->id);
  };
  const size_t first = std::min(query.offset, rows.size());
  const size_t last = std::min(first + query.limit, rows.size());
  std::partial_sort(rows.begin(), rows.begin() + static_cast<ptrdiff_t>(last), rows.end(), before);

  Page page{.total = rows.size()};
  for (size_t i = first; i < last; ++i) page.servers.push_back(rows[i].entry->server);
  return page;
}

const Server* pick_for_quick_join(Indexes indexes, const Selection& selection, const std::set<ServerId>& refused) {
  const Server* best = nullptr;
  std::tuple<bool, int64_t, int64_t, int64_t, std::string_view> best_rank;
  for (const ServerIndex* index : indexes) {
    for (const ListEntry& entry : index->open_to_all().entries()) {
      if (!selection.admits(entry)) continue;
      const Server& server = *entry.server;
      const auto latency_steps = latency_steps_to(entry.location, selection);
      const std::tuple rank{server.status.last_resort, latency_steps, entry.players.free - entry.players.capacity,
                            entry.players.free, std::string_view(entry.id)};
      if ((best != nullptr && rank >= best_rank) || refused.contains(server.identity.id)) continue;
      if (server.status.is_closed || (!server.is_trusted() && !selection.takes_untrusted)) continue;
      if (!selection.is_a_backends && server.seats_for_players() < selection.seats) continue;
      best = &server;
      best_rank = rank;
    }
  }
  return best;
}

const matchmaker::Offer* pick_offer_for_quick_join(const std::vector<matchmaker::Offer>& offers,
                                                   const Selection& selection) {
  const auto rank_of = [&](const matchmaker::Offer& offer) {
    return std::pair(offer.room == 0, latency_steps_to(offer.pool.location, selection));
  };
  const matchmaker::Offer* best = nullptr;
  for (const matchmaker::Offer& offer : offers) {
    if ((best == nullptr || rank_of(offer) < rank_of(*best)) && would_admit(selection, offer)) best = &offer;
  }
  return best;
}

}  // namespace fleet::service
