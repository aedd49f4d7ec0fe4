#include "wire/status.h"

#include <algorithm>

#include "base/codec.h"
#include "base/text.h"

namespace fleet::wire {
namespace {

constexpr size_t kMaxClaims = 10;
constexpr int64_t kMaxClaim = 1'000'000;
constexpr size_t kMaxNameLength = 50;
constexpr size_t kMaxReportedCounters = 128;  // The fleet's, and as many that the game made under an earlier config.
constexpr size_t kMaxExplanationLength = 16'384;

bool is_trait(const Field& value) {
  return value.json().as<std::string>() != nullptr || value.json().as<Json::Array>() != nullptr;
}

Millis read_duration(const Field& field) { return Millis(field.integer_or(0, 0, INT32_MAX)); }

Lifecycle read_lifecycle(const Field& status) {
  const auto state = status["state"].choice<State>(kStates);
  if (state != State::draining) return {state, Reason::none};
  if (status["reserved"].boolean_or(false)) return {state, Reason::reserved};
  // A later agent may know more reasons than we do.
  const auto* known = std::ranges::find(kReasons, status["reason"].json().text());
  return {state, known == kReasons.end() ? Reason::unhealthy : static_cast<Reason>(known - kReasons.begin())};
}

Json to_json(const JoinableStatus& joinable) {
  return wire::to_json(joinable.record)
      .add("published_seats", joinable.published_seats)
      .add("age_ms", joinable.age.count())
      .add("publisher", joinable.from_game ? "agent" : "backend");
}

}  // namespace

Claims read_claims(const Field& field) {
  Claims claims;
  for (const auto& [name, amount] : field.members(kMaxClaims, kMaxNameLength)) {
    claims[name] = amount.integer(1, kMaxClaim);
  }
  if (claims.empty()) field.fail(R"(must name 1 to 10 counters, as in {"sessions": 1})");
  return claims;
}

Attributes read_attributes(const Field& field) {
  if (field.json().members().size() > kMaxAttributes) {
    field.fail(cat("may have at most ", kMaxAttributes, " entries"), "too_many_attributes");
  }
  Attributes attributes;
  for (const auto& [name, value] : field.members(kMaxAttributes, kMaxNameLength)) {
    if (!is_trait(value)) attributes[name] = value.number();
  }
  return attributes;
}

Traits read_traits(const Field& field) {
  constexpr size_t kMaxValues = 32;
  Traits traits;
  for (const auto& [name, value] : field.members(kMaxAttributes, kMaxNameLength)) {
    if (!is_trait(value) || value.json() == "" || value.json() == Json::array()) continue;
    const bool is_list = value.json().as<Json::Array>() != nullptr;
    traits[name] = {is_list ? value.texts(kMaxValues, kMaxIdLength) : std::vector{value.text(1, kMaxIdLength)},
                    is_list};
  }
  return traits;
}

Json to_json(const Attributes& attributes, const Traits& traits) {
  Json both = attributes;
  for (const auto& [name, trait] : traits) {
    both.set(name, trait.is_list || trait.values.empty() ? Json(trait.values) : Json(trait.values.front()));
  }
  return both;
}

Meta read_meta(const Field& field) {
  Meta meta;
  size_t bytes = 0;
  for (const auto& [key, value] : field.members(kMaxMetaBytes / 4, kMaxMetaKeyLength)) {
    bytes += key.size() + (meta[key] = value.text(0, kMaxMetaBytes)).size();
  }
  if (bytes > kMaxMetaBytes) field.fail(cat("may be at most ", kMaxMetaBytes, " bytes"));
  return meta;
}

Joinable read_joinable_body(const Field& body) {
  constexpr int64_t kLongestTtl = 300;
  const Field seats = body["openSeats"];
  const Field ttl = body.unless_empty("ttlSeconds");
  if (seats.json().number() > kMaxSessionSize) {
    seats.fail(cat("may be at most ", kMaxSessionSize), "too_many_open_seats");
  }
  if (ttl.json().number() > kLongestTtl) ttl.fail(cat("may be at most ", kLongestTtl), "ttl_too_long");
  return {.queue = body.unless_empty("queue").text_or("default", 1, kMaxQueueLength),
          .open_seats = seats.integer(0, kMaxSessionSize),
          .session_size = body.unless_empty("sessionSize").optional_integer(1, kMaxSessionSize),
          .attributes = read_attributes(body.unless_empty("attributes")),
          .ttl = Seconds(ttl.integer_or(60, 5, kLongestTtl)),
          .traits = read_traits(body.unless_empty("attributes"))};
}

Json to_json(const Joinable& record) {
  FieldWriter field;
  field.or_null("session_id", record.session)("queue", record.queue)("open_seats", record.open_seats);
  field("session_size", record.session_size)("attributes", record.attributes)("ttl_ms", record.ttl);
  field.or_null("alias", record.alias);
  if (!record.traits.empty()) field("text_attributes", to_json({}, record.traits));
  return std::move(field.object);
}

Joinable read_joinable(const Field& field) {
  return {.session = AllocationId(field["session_id"].text_or("", 1, kMaxIdLength)),
          .queue = field["queue"].text_or("default", 1, kMaxQueueLength),
          .open_seats = field["open_seats"].integer(0, INT32_MAX),
          .session_size = field["session_size"].optional_integer(1, kMaxSessionSize),
          .attributes = read_attributes(field["attributes"]),
          .ttl = Millis(field["ttl_ms"].integer_or(60'000, 0, 300'000)),
          .alias = field["alias"].text_or("", 1, kMaxIdLength),
          .traits = read_traits(field["text_attributes"])};
}

Json to_json(const Status& status) {
  // `reserved` travels as a key of its own, beside the reason `booting`.
  const bool is_reserved = status.lifecycle.reason == Reason::reserved;
  const Reason reason = is_reserved ? Reason::booting : status.lifecycle.reason;
  FieldWriter field;
  field("state", name_of(status.lifecycle.state, kStates)).or_null("reason", name_of(reason, kReasons));
  field.or_null("detail", status.detail)("in_use", status.in_use)("last_resort", status.last_resort);
  field("meta", status.meta)("counters", status.counters);
  field("sessions", status.sessions)("backfills", status.backfills)("holds", status.holds);
  field.object.add("joinable", status.joinable ? to_json(*status.joinable) : Json());
  field.or_null("config_error", status.config_error);
  field.or_absent("reserved", is_reserved).or_absent("private_labels", status.has_private_labels);
  field.or_absent("leaving", status.leaving).or_absent("ending", status.ending).or_absent("started", status.started);
  field.or_absent("finishing", status.finishing).or_absent("closed", status.is_closed);
  field.or_absent("player_sessions", status.has_player_sessions);
  if (status.matches != MatchTally()) field("matches", status.matches);
  field.or_absent("lists", status.lists);
  return std::move(field.object);
}

Status read_status(const Field& field) {
  Status status{.lifecycle = read_lifecycle(field),
                .detail = field["detail"].text_or("", 0, kMaxExplanationLength),
                .in_use = field["in_use"].boolean_or(false),
                .last_resort = field["last_resort"].boolean_or(false),
                .leaving = field["leaving"].boolean_or(false),
                .ending = field["ending"].boolean_or(false),
                .finishing = field["finishing"].boolean_or(false),
                .started = field["started"].boolean_or(false),
                .matches = {field["matches"]["finished"].integer_or(0, 0, INT32_MAX),
                            field["matches"]["crashed"].integer_or(0, 0, INT32_MAX)},
                .meta = read_meta(field["meta"]),
                .has_private_labels = field["private_labels"].boolean_or(false),
                .is_closed = field["closed"].boolean_or(false),
                .has_player_sessions = field["player_sessions"].boolean_or(false),
                .config_error = field["config_error"].text_or("", 0, kMaxExplanationLength)};
  for (const auto& [name, counter] : field["counters"].members(kMaxReportedCounters, kMaxNameLength)) {
    const int64_t count = counter["count"].integer(0, INT64_MAX);
    const int64_t capacity = counter["capacity"].integer(0, INT64_MAX);
    const int64_t free = counter["free"].integer_or(capacity - count, INT64_MIN, INT64_MAX);
    status.counters[name] = {count, capacity, std::max<int64_t>(free, 0)};
  }
  for (const auto& [name, list] : field["lists"].members(kMaxLists, kMaxNameLength)) {
    status.lists[name] = {list["capacity"].integer(0, kMaxListCapacity), read_values(list["values"])};
  }
  for (const Field& one : field["sessions"].items(kMaxSessions)) {
    status.sessions.push_back({one["allocation_id"].id<AllocationId>(), read_claims(one["claims"]),
                               one["started_at"] ? one["started_at"].time() : Time(), one["private"].boolean_or(false),
                               one["has_roster"].boolean_or(false), one["loading"].boolean_or(false)});
  }
  for (const Field& one : field["backfills"].items(kMaxBackfills)) {
    status.backfills.push_back({one["allocation_id"].id<AllocationId>(), one["session_id"].id<AllocationId>(),
                                one["seats"].integer(1, kMaxClaim),
                                one["started_at"] ? one["started_at"].time() : Time(),
                                one["session_alias"].text_or("", 1, kMaxIdLength)});
  }
  for (const Field& one : field["holds"].items(kMaxHolds)) {
    status.holds.push_back({one["reservation_id"].id<ReservationId>(), one["seats"].integer(1, kMaxClaim),
                            read_duration(one["ttl_ms"]), one["owner_player_id"].text_or("", 1, kMaxPlayerIdLength)});
  }
  if (const Field joinable = field["joinable"]) {
    Joinable record = read_joinable(joinable);
    const int64_t published = joinable["published_seats"].integer_or(record.open_seats, 0, INT32_MAX);
    status.joinable = {std::move(record), published, read_duration(joinable["age_ms"]),
                       joinable["publisher"].json() != "backend"};
  }
  return status;
}

}  // namespace fleet::wire
