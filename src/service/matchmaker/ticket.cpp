#include "service/matchmaker/ticket.h"

#include <algorithm>
#include <set>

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
    if (ticket.traits.contains(name)) {
      if (rule.unless_empty("maxDifference")) rule["maxDifference"].fail("is for a number, and that attribute is text");
      ticket.text_rules.push_back({name, rule["match"].choice<TextRule::Kind>(TextRule::kKinds)});
      continue;
    }
    const auto own = ticket.attributes.find(name);
    if (own == ticket.attributes.end()) return rule.fail("has no attribute of that name", "rule_without_attribute");
    ticket.rules.push_back({name, own->second, read_width(rule["maxDifference"]),
                            rule["widenPerSecond"] ? read_width(rule["widenPerSecond"]) : 0,
                            rule["maxWiden"] ? read_width(rule["maxWiden"]) : kNoLimit});
  }
}

void read_party(const Field& body, Ticket& ticket) {
  const Field ids = body.unless_empty("playerIds");
  ticket.player_ids = ids.texts(wire::kMaxSessionSize, wire::kMaxPlayerIdLength);
  ticket.party_size =
      body.unless_empty("partySize").integer_or(std::max<int64_t>(std::ssize(ticket.player_ids), 1), 1, INT32_MAX);
  if (ids && std::ssize(std::set(ticket.player_ids.begin(), ticket.player_ids.end())) != ticket.party_size) {
    ids.fail(cat("must name each of the party's ", ticket.party_size, " players once"));
  } else if (std::ssize(ticket.player_ids) > ticket.party_size) {
    ids.fail("names a player twice");
  }
}

void read_teams(const Field& body, Ticket& ticket) {
  ticket.teams = body.unless_empty("teams").integer_or(0, 2, wire::kMaxSessionSize);
  ticket.balance_by = body.unless_empty("balanceBy").text_or("", 1, kMaxIdLength);
  if (!ticket.balance_by.empty() && ticket.teams == 0) body["balanceBy"].fail("needs teams");
  if (!ticket.balance_by.empty() && !ticket.attributes.contains(ticket.balance_by)) {
    body["balanceBy"].fail("must name one of the ticket's attributes that is a number");
  }
  if (ticket.teams == 0) return;
  if (ticket.session_size % ticket.teams != 0) body["teams"].fail("must divide sessionSize into teams of equal size");
  if (ticket.party_size > ticket.session_size / ticket.teams) {
    body["partySize"].fail("must not be more than a team's size", "party_too_large");
  }
}

bool has_value(const wire::Traits& traits, const std::string& attribute, const std::string& value) {
  const auto trait = traits.find(attribute);
  return trait != traits.end() && std::ranges::find(trait->second.values, value) != trait->second.values.end();
}

void read_relaxation(const Field& body, Ticket& ticket) {
  const Field size = body.unless_empty("minSessionSize");
  const Field after = body["relaxAfterSeconds"];
  if (!size && !body.unless_empty("relaxAfterSeconds")) return;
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

bool Ticket::admits(const wire::Traits& others) const {
  return std::ranges::all_of(text_rules, [&](const TextRule& rule) {
    const std::vector<std::string>& own = traits.at(rule.attribute).values;
    const auto is_theirs = [&](const std::string& value) { return has_value(others, rule.attribute, value); };
    if (rule.kind == TextRule::Kind::overlap) return std::ranges::any_of(own, is_theirs);
    const auto is_ours = [&](const std::string& value) { return has_value(traits, rule.attribute, value); };
    return std::ranges::all_of(own, is_theirs) && std::ranges::all_of(others.at(rule.attribute).values, is_ours);
  });
}

std::vector<std::string_view> Ticket::players() const {
  std::vector<std::string_view> named(player_ids.begin(), player_ids.end());
  if (!player_id.empty()) named.emplace_back(player_id);
  return named;
}

std::optional<wire::Meta> choose_values(std::span<const Ticket* const> tickets) {
  wire::Meta chosen;
  for (const Ticket* asking : tickets) {
    for (const TextRule& rule : asking->text_rules) {
      if (chosen.contains(rule.attribute)) continue;
      const auto first = tickets.front()->traits.find(rule.attribute);
      if (first == tickets.front()->traits.end()) return std::nullopt;
      const auto shared = std::ranges::find_if(first->second.values, [&](const std::string& value) {
        return std::ranges::all_of(tickets,
                                   [&](const Ticket* one) { return has_value(one->traits, rule.attribute, value); });
      });
      if (shared == first->second.values.end()) return std::nullopt;
      chosen[rule.attribute] = *shared;
    }
  }
  return chosen;
}

Ticket read_ticket(const Field& body) {
  return read_ticket_of(body.unless_empty("playerId").text_or("", 1, wire::kMaxPlayerIdLength), body);
}

Ticket read_ticket_of(const std::string& player, const Field& body) {
  Ticket ticket{.id = TicketId(body.unless_empty("ticketId").text_or("", 1, kMaxIdLength)),
                .queue = body.unless_empty("queue").text_or("default", 1, wire::kMaxQueueLength),
                .session_size = body["sessionSize"].integer(1, wire::kMaxSessionSize),
                .filters = read_filters(body.unless_empty("filters")),
                .attributes = wire::read_attributes(body.unless_empty("attributes")),
                .latency = read_latency(body),
                .join_in_progress = body["joinInProgress"].boolean_or(false),
                .is_private = body["private"].boolean_or(false),
                .player_id = player,
                .context = body.unless_empty("context").context(wire::kMaxPostedContextBytes),
                .traits = wire::read_traits(body.unless_empty("attributes"))};
  read_party(body, ticket);
  if (ticket.party_size > ticket.session_size) {
    body["partySize"].fail("must not be more than sessionSize", "party_too_large");
  }
  read_relaxation(body, ticket);
  read_rules(body.unless_empty("rules"), ticket);
  read_teams(body, ticket);
  const auto reachable = [&](const auto& entry) { return ticket.latency.allows(entry.first); };
  if (ticket.latency.ceiling && std::ranges::none_of(ticket.latency.measured, reachable)) {
    body["maxLatencyMs"].fail("is below the latency to every location", "no_location_within_ceiling");
  }

  // The whole entry counts, so that a full match fits whoever is in it.
  constexpr size_t kGeneratedIdBytes = 36;
  ticket.roster_bytes = roster_entry(ticket).dump().size() + 1 + (ticket.id.empty() ? kGeneratedIdBytes : 0);
  if (ticket.teams > 0) ticket.roster_bytes += sizeof R"(,"team":999)";
  if (!ticket.text_rules.empty()) {
    ticket.roster_bytes += wire::to_json({}, ticket.traits).dump().size();  // For `chosen`.
  }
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
  for (const TextRule& rule : ticket.text_rules) {
    rules.add(rule.attribute, {{"match", name_of(rule.kind, TextRule::kKinds)}});
  }
  Json written = roster_entry(ticket);
  if (ticket.teams > 0) written.add("teams", ticket.teams).add("balanceBy", Json::or_null(ticket.balance_by));
  return written.merge(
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
  const Json attributes = wire::to_json(ticket.attributes, ticket.traits);
  Json entry{{"ticketId", ticket.shown_id.empty() ? ticket.id : ticket.shown_id},
             {"partySize", ticket.party_size},
             {"playerId", Json::or_null(ticket.player_id)},
             {"attributes", attributes.members().empty() ? Json() : attributes},
             {"context", ticket.context}};
  if (!ticket.player_ids.empty()) entry.add("playerIds", ticket.player_ids);
  return entry;
}

}  // namespace fleet::matchmaker
