#include "service/matchmaker/ticket.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "wire/requests.h"

namespace fleet::matchmaker {

namespace {

constexpr double kNoLimit = 1e300;

double read_width(const Field& field) {
  if (field.number() < 0) field.fail("must not be negative");
  return std::min(field.number(), kNoLimit);
}

void read_rules(const Field& rules, Ticket& ticket) {
  if (rules.json().members().size() > wire::kMaxAttributes) {
    rules.fail(cat("may have at most ", wire::kMaxAttributes, " entries"), "too_many_attributes");
  }
  for (const auto& [name, rule] : rules.members(wire::kMaxAttributes, kMaxIdLength)) {
    const auto own = ticket.attributes.find(name);
    if (own == ticket.attributes.end()) return rule.fail("has no attribute of that name", "rule_without_attribute");
    ticket.rules.push_back({name, own->second, read_width(rule["maxDifference"]),
                            rule["widenPerSecond"] ? read_width(rule["widenPerSecond"]) : 0,
                            rule["maxWiden"] ? read_width(rule["maxWiden"]) : kNoLimit});
  }
}

void read_relaxation(const Field& body, Ticket& ticket) {
  const Field size = body["minSessionSize"];
  const Field after = body["relaxAfterSeconds"];
  if (!size && !after) return;
  if (!size || !after) {
    return (size ? after : size)
        .fail(cat("is required with ", size ? "minSessionSize" : "relaxAfterSeconds"), "relaxation_incomplete");
  }
  const int64_t least = size.integer(1, INT32_MAX);
  ticket.min_session_size = least;
  ticket.relax_after = Seconds(after.integer(0, INT32_MAX));
  if (least > ticket.session_size) size.fail("must not be more than sessionSize", "min_session_too_large");
  if (least < ticket.party_size) size.fail("must not be less than partySize", "min_session_below_party");
  if (ticket.relax_after >= kTicketLifetime) {
    after.fail("must be less than the ticket's 300 seconds", "relax_after_too_long");
  }
}

}  // namespace

Window Ticket::window(const Rule& rule, Time now) const {
  const double waited = std::chrono::duration<double>(std::max(now - created_at, 0ms)).count();
  return {rule.own_value, rule.max_difference + std::min(rule.widen_per_second * waited, rule.max_widen)};
}

bool Ticket::admits(const wire::Attributes& others, Time now) const {
  return std::ranges::all_of(rules, [&](const Rule& rule) {
    const auto other = others.find(rule.attribute);
    return other != others.end() && window(rule, now).contains(other->second);
  });
}

Ticket read_ticket(const Field& body) {
  Ticket ticket{.id = TicketId(body["ticketId"].text_or("", 1, kMaxIdLength)),
                .queue = body["queue"].text_or("default", 1, wire::kMaxQueueLength),
                .session_size = body["sessionSize"].integer(1, wire::kMaxSessionSize),
                .party_size = body["partySize"].integer_or(1, 1, INT32_MAX),
                .filters = read_filters(body["filters"]),
                .attributes = wire::read_attributes(body["attributes"]),
                .latency = read_latency(body),
                .join_in_progress = body["joinInProgress"].boolean_or(false),
                .is_private = body["private"].boolean_or(false),
                .player_id = body["playerId"].text_or("", 1, wire::kMaxPlayerIdLength),
                .context = body["context"].context(wire::kMaxPostedContextBytes)};
  if (ticket.party_size > ticket.session_size) {
    body["partySize"].fail("must not be more than sessionSize", "party_too_large");
  }
  read_relaxation(body, ticket);
  read_rules(body["rules"], ticket);
  const auto reachable = [&](const auto& entry) { return ticket.latency.allows(entry.first); };
  if (ticket.latency.ceiling && std::ranges::none_of(ticket.latency.measured, reachable)) {
    body["maxLatencyMs"].fail("is below the latency to every location", "no_location_within_ceiling");
  }

  // The whole entry counts, so that a full match fits whoever is in it.
  constexpr size_t kGeneratedIdBytes = 36;
  ticket.roster_bytes = roster_entry(ticket).dump().size() + 1 + (ticket.id.empty() ? kGeneratedIdBytes : 0);
  const size_t share =
      kMaxRosterBytes * static_cast<size_t>(ticket.party_size) / static_cast<size_t>(ticket.session_size);
  if (ticket.roster_bytes > share) {
    body["context"].fail(cat("makes a roster entry of ", ticket.roster_bytes,
                             " bytes; this party's share of the match's context is ", share),
                         "context_too_large");
  }
  return ticket;
}

Json to_json(const Ticket& ticket) {
  Json rules = Json::object();
  for (const Rule& rule : ticket.rules) {
    rules.add(rule.attribute, {{"maxDifference", rule.max_difference},
                               {"widenPerSecond", rule.widen_per_second},
                               {"maxWiden", rule.max_widen}});
  }
  return roster_entry(ticket).merge(
      {{"queue", ticket.queue},
       {"sessionSize", ticket.session_size},
       {"minSessionSize", ticket.min_session_size},
       {"relaxAfterSeconds", ticket.min_session_size ? Json(ticket.relax_after.count()) : Json()},
       {"filters", {{"version", ticket.filters.version}, {"meta", ticket.filters.meta}}},
       {"rules", std::move(rules)},
       {"latency", wire::ByName<double>(ticket.latency.measured.begin(), ticket.latency.measured.end())},
       {"maxLatencyMs", ticket.latency.ceiling},
       {"joinInProgress", ticket.join_in_progress},
       {"private", ticket.is_private}});
}

Json roster_entry(const Ticket& ticket) {
  return {{"ticketId", ticket.id},
          {"partySize", ticket.party_size},
          {"playerId", Json::or_null(ticket.player_id)},
          {"attributes", ticket.attributes.empty() ? Json() : Json(ticket.attributes)},
          {"context", ticket.context}};
}

}  // namespace fleet::matchmaker
