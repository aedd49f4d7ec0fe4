#pragma once

#include <cmath>
#include <memory>
#include <span>

#include "service/matchmaker/criteria.h"

namespace fleet::matchmaker {

inline constexpr Millis kTicketLifetime = 300s;

// How far another's attribute may be from the ticket's own.
struct Rule {
  std::string attribute;
  double own_value = 0;
  double max_difference = 0;
  double widen_per_second = 0;
  double max_widen = 0;
};

// What another's text attribute must be: the same values, or one that the whole match has.
struct TextRule {
  enum class Kind : uint8_t { equal, overlap };
  static constexpr std::array<std::string_view, 2> kKinds = {"equal", "overlap"};

  std::string attribute;
  Kind kind = Kind::equal;
};

// A rule at one moment.
struct Window {
  double centre;
  double radius;

  bool contains(double value) const { return std::abs(value - centre) <= radius; }
};

struct Ticket {
  TicketId id;  // Once it is queued, no other ticket of its app has it.
  Time created_at;
  int64_t arrival = 0;  // Orders tickets of the same millisecond.
  std::string queue = "default";
  int64_t session_size = 1;
  int64_t party_size = 1;
  std::optional<int64_t> min_session_size;
  Seconds relax_after{};
  Filters filters;
  wire::Attributes attributes;
  std::vector<Rule> rules;
  Latency latency;
  bool join_in_progress = false;
  bool is_private = false;
  std::string player_id;
  RawJson context;
  size_t roster_bytes = 0;
  std::vector<std::string> player_ids;
  wire::Traits traits;
  std::vector<TextRule> text_rules;
  int64_t teams = 0;
  std::string balance_by;
  std::string owner;  // The player whose token made it, or empty for a backend.
  TicketId shown_id;  // What its owner and its game know it by, if that is not `id`.

  // What the tickets of one match have in common.
  using Kind = std::tuple<int64_t, int64_t, std::string, std::string, Filters>;
  auto kind() const { return std::tie(session_size, teams, queue, balance_by, filters); }
  using Age = std::pair<Time, int64_t>;  // The lesser is the older.
  Age age() const { return {created_at, arrival}; }
  std::vector<std::string_view> players() const;  // Those that are named.

  Time relaxes_at() const { return min_session_size ? created_at + relax_after : kNever; }
  int64_t smallest_match() const { return min_session_size.value_or(session_size); }
  int64_t smallest_match_at(Time now) const { return now >= relaxes_at() ? smallest_match() : session_size; }
  Window window(const Rule& rule, Time now) const;
  bool admits(const wire::Attributes& others, Time now) const;
  bool admits(const wire::Traits& others) const;
};

using SharedTicket = std::shared_ptr<const Ticket>;  // The loop and the matchmaker's worker both read it.

inline constexpr size_t kMaxRosterBytes = (256 << 10) - 4096;  // The rest of a match's context fits in the difference.

// For each attribute that any of them has a text rule for, the value that all have and the first prefers. Nothing if
// there is one without.
std::optional<wire::Meta> choose_values(std::span<const Ticket* const> tickets);

// The body of POST /tickets. The id is left empty if the caller gave none.
Ticket read_ticket(const Field& body);
Ticket read_ticket_of(const std::string& player, const Field& body);  // The same, whoever the body names.
Json to_json(const Ticket& ticket);                                   // Such a body.
Json roster_entry(const Ticket& ticket);

}  // namespace fleet::matchmaker
