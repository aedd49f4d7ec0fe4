// Getting players in: holds and joinable sessions.

#include <algorithm>

#include "base/text.h"
#include "config/config.h"
#include "service/allocation/answers.h"
#include "service/api/handlers.h"
#include "service/api/selection.h"
#include "service/players/requests.h"

namespace fleet::api {

namespace {

struct PublishedJoinable {
  std::string server;
  wire::Joinable record;
  bool is_live = false;
  Time expires_at;

  static void fields(auto& self, auto& field) {
    field("serverId", self.server).or_null("sessionId", self.record.session)("queue", self.record.queue);
    field("openSeats", self.record.open_seats)("sessionSize", self.record.session_size)("allocatable", self.is_live);
    field("expiresAt", self.expires_at)("expiresIn", whole_seconds(self.record.ttl));
  }
};

struct JoinableRecord {
  const service::Server& server = kBlank<service::Server>;
  const wire::JoinableStatus& live = kBlank<wire::JoinableStatus>;
  Time now;

  static void fields(auto& self, auto& field) {
    const wire::Joinable& record = self.live.record;
    field("queue", record.queue)("openSeats", self.live.published_seats);
    field("effectiveOpenSeats", self.server.open_seats(self.now))("sessionSize", record.session_size);
    field.or_null("sessionId", record.public_id());
    field("attributes", Passed<TicketAttributes>{to_json(record.attributes, record.traits)});
    field(one_of("publisher", kPublishers), publisher_of(self.live));
    field("publishedAt", self.server.updated_at - self.live.age)("expiresAt", self.server.updated_at + record.ttl);
  }
};

struct RosterEntry {};  // For Passed: what matchmaker::roster_entry() writes.

Shape shape_for(Of<RosterEntry> /*type*/) {
  using namespace shape;
  return object({{"ticketId", text(), required},
                 {"partySize", integer(), required},
                 {"playerId", text().or_null(), required},
                 {"attributes", any_object().or_null(), required},
                 {"context", any_object().or_null(), required},
                 {"playerIds", list_of(text())}})
      .closed();
}

struct BackfillAnswer {
  const wire::BackfillStatus& backfill = kBlank<wire::BackfillStatus>;
  Passed<std::vector<RosterEntry>> roster;

  static void fields(auto& self, auto& field) {
    const wire::BackfillStatus& one = self.backfill;
    field("allocationId", one.id)("sessionId", one.session_alias.empty() ? one.session.str() : one.session_alias);
    field("seats", one.seats)("createdAt", one.started_at)("matchedAt", one.started_at);
    field(about("expiresAt", "When its seats stop waiting for its players"), one.started_at + wire::kJoinerTimeout);
    field(about("roster", "Empty after 600 s"), self.roster);
  }
};

struct JoinableAnswer {
  std::string server;
  std::optional<JoinableRecord> record;
  std::vector<BackfillAnswer> backfills;

  static void fields(auto& self, auto& field) {
    field("serverId", self.server)("record", self.record)("backfills", self.backfills);
  }
};

Shape hold_request_shape() {
  using namespace shape;
  return object({{"seats", integer(1, wire::kMaxHoldSeats).with("default", 1)},
                 {"playerIds", list_of(text(wire::kMaxPlayerIdLength))
                                   .about("One for each seat. A player's token may name only its own player")},
                 {"ttlSeconds", integer(5, 300).with("default", 60)},
                 {"context", context()}});
}

wire::HoldSeats read_hold(const Field& body, const Principal& principal) {
  wire::HoldSeats hold{.seats = body.unless_empty("seats").integer_or(1, 1, wire::kMaxHoldSeats),
                       .context = body.unless_empty("context").context(wire::kMaxPostedContextBytes),
                       .ttl = Seconds(body.unless_empty("ttlSeconds").integer_or(60, 5, 300))};
  if (const Field ids = body.unless_empty("playerIds")) {
    hold.player_ids = ids.texts(wire::kMaxHoldSeats, wire::kMaxPlayerIdLength);
    if (std::ssize(*hold.player_ids) != hold.seats) {
      ids.fail(cat("must name one player for each of the ", hold.seats, " seats"));
    }
  }
  if (principal.is_player()) players::check_hold(body, principal.name, hold);
  return hold;
}

// Plain ASCII, so that a status with a thousand of them still fits a frame.
ReservationId read_reservation_id(const Field& field) {
  std::string id = field.text_or("", 1, kMaxIdLength);
  if (!std::ranges::all_of(id, [](char letter) { return letter >= ' ' && letter <= '~'; })) {
    field.fail("must be printable ASCII");
  }
  return ReservationId(std::move(id));
}

int64_t available_seats(const ApiCall& call) {
  const service::Server* server = call.service.allocator.find_open_server(call.address());
  if (server == nullptr || server->status.is_closed) return 0;
  if (!call.principal.is_player()) return server->free(config::kPlayers);
  return server->is_private() ? 0 : server->seats_for_players();
}

RefusalDetails describe_excess(const service::Server* server, int64_t open_seats) {
  const wire::CounterStatus players = server != nullptr ? server->counter(config::kPlayers) : wire::CounterStatus();
  return {.open_seats = open_seats,
          .free_capacity = players.capacity - players.count,
          .counter = RefusalDetails::Counter{config::kPlayers, players.count, players.capacity}};
}

void reserve(const ApiCall& call) {
  auto hold = call.read([&](const Field& body) {
    wire::HoldSeats read = read_hold(body, call.principal);
    read.id = read_reservation_id(body.unless_empty("reservationId"));
    return read;
  });
  if (!hold || !may_make_grant(call)) return;
  service::Caller caller = call.caller();
  caller.answer = [call](const Result<Json>& outcome) {
    if (outcome || outcome.error().code != "no_seats") return answerer_with_limits(call)(outcome);
    call.refuse(409, outcome.error(), {.available = available_seats(call)});
  };
  call.service.allocator.reserve(call.principal, ServerId(call.id), std::move(*hold), std::move(caller));
}

Shape quick_join_request_shape() {
  using namespace shape;
  return hold_request_shape().plus(
      {{"idempotencyKey", text(kMaxIdLength)},
       {"filters", any_object().about(
                       R"(Tests of the meta, as in {"mode": "ctf", "xp": {"gt": 10}}; "version" tests the version)")},
       {"latency", latency()},
       {"maxLatencyMs", number()},
       {"includeUntrusted", boolean().with("default", false).about("Consider servers that anyone may have listed")}});
}

void quick_join(const ApiCall& call) {
  std::string key;
  service::Selection selection;
  auto hold = call.read([&](const Field& body) {
    key = body.unless_empty("idempotencyKey").text_or("", 1, kMaxIdLength);
    selection = read_selection(body, call.warnings);
    return read_hold(body, call.principal);
  });
  if (!hold || !may_make_grant(call)) return;
  call.check_locations(selection.latency);
  selection.fleet_hides_labels = call.service.app_settings.agent_config(call.app)["integration"]["profile"] == "agones";
  call.service.allocator.quick_join(call.principal, key, std::move(*hold), std::move(selection),
                                    {answerer_with_limits(call), call.caller().is_waiting});
}

void get_reservation(const ApiCall& call) {
  const Result<service::Hold> hold = call.service.allocator.find_hold(call.principal, ReservationId(call.id));
  if (!hold) return call.answer(hold.error());
  call.answer(service::as_of(encode(*hold), call.service.context.now()));
}

void delete_reservation(const ApiCall& call) {
  call.service.allocator.release(call.principal, ReservationId(call.id), call.answerer());
}

Shape joinable_request_shape() {
  using namespace shape;
  return object({{"openSeats", integer(0, wire::kMaxSessionSize), required},
                 {"queue", queue()},
                 {"sessionSize", integer(1, wire::kMaxSessionSize)},
                 {"attributes", attributes()},
                 {"ttlSeconds", integer(5, 300).with("default", 60)},
                 {"sessionId",
                  text(kMaxIdLength)
                      .about("A running session, or a name of your own for the newest one, which answers then echo")}});
}

void publish_joinable(const ApiCall& call) {
  const auto record = call.read([](const Field& body) {
    wire::Joinable read = wire::read_joinable_body(body);
    read.session = AllocationId(body.unless_empty("sessionId").text_or("", 1, kMaxIdLength));
    return read;
  });
  if (!record || call.server() == nullptr) return;
  call.service.router.ask(
      call.address(), wire::SetJoinable{record}, [call, record = *record](const wire::Reply& reply) {
        if (!reply && reply.error().code == "seats_exceed_capacity") {
          return call.refuse(409, reply.error(),
                             describe_excess(call.fleet().find(ServerId(call.id)), record.open_seats));
        }
        if (!reply) return call.answer(reply);
        call.answer(PublishedJoinable{.server = call.id,
                                      .record = record,
                                      .is_live = (*reply)["live"].is_true(),
                                      .expires_at = call.service.context.now() + record.ttl});
      });
}

void get_joinable(const ApiCall& call) {
  const service::Server* server = call.server();
  if (server == nullptr) return;
  const Time now = call.service.context.now();
  JoinableAnswer answer{.server = call.id};
  const wire::JoinableStatus* live = server->joinable(now);
  if (live != nullptr) answer.record.emplace(JoinableRecord{*server, *live, now});
  for (const wire::BackfillStatus& one : server->status.backfills) {
    answer.backfills.push_back({one, {call.service.tickets.roster_of(call.app, one.id)}});
  }
  call.answer(answer);
}

void withdraw_joinable(const ApiCall& call) {
  const ServerIs<"withdrawn"> withdrawn{call.id};
  if (call.fleet().find(ServerId(call.id)) == nullptr) return call.answer(withdrawn);
  call.service.router.ask(call.address(), wire::SetJoinable{}, call.answerer_with(withdrawn));
}

}  // namespace

// For all its players together, since anyone can be many players.
bool may_make_grant(const ApiCall& call) {
  return !call.principal.is_player() || call.spend("new holds and tickets from this app's players", 100, 1000);
}

service::Answered answerer_with_limits(const ApiCall& call) {
  return [call](const Result<Json>& outcome) {
    const ErrorCode code = outcome ? ErrorCode() : outcome.error().code;
    if (code != "too_many_reservations" && code != "too_many_tickets") return call.answer(outcome);
    const size_t limit = code == "too_many_tickets" ? 1 : service::Allocator::kMaxHoldsOfAPlayer;
    call.refuse(409, outcome.error(), {.limit = limit, .active = limit});
  };
}

void add_seat_routes(RouteTable& table) {
  using namespace shape;
  const Shape hold = shape_of<service::Hold>().plus({{"expiresIn", integer(), required}});
  // A replay is of what was stored, which an earlier release may have written.
  const Shape granted = hold.may_lack({"ports", "version"}).plus({{"replayed", boolean(), required}});
  const Shape id = text(kMaxIdLength).about("Printable ASCII; replays while the hold lives");
  table.add("quickJoin", "POST", "quick-join", may::kAllocateOrPlay, quick_join)
      .does("Hold seats on the best server")
      .takes(Body::foreign, quick_join_request_shape())
      .answers(granted, "GrantedHold")
      .refuses(409, "no_seats");
  table.add("reserve", "POST", "servers/{serverId}/reservations", may::kAllocateOrPlay, reserve)
      .does("Hold seats on one server")
      .takes(Body::foreign, hold_request_shape().plus({{"reservationId", id}}))
      .answers(granted, "GrantedHold")
      .refuses(404, "Unknown or draining server")
      .refuses(409, "no_seats, with `available`; or allocation_reused, for the id of a hold that has just ended");
  table.add("getReservation", "GET", "reservations/{reservationId}", may::kAllocateOrPlay, get_reservation)
      .does("Read a live hold")
      .answers(hold)
      .refuses(404, "Unknown, released or expired");
  table.add("deleteReservation", "DELETE", "reservations/{reservationId}", may::kAllocateOrPlay, delete_reservation)
      .does("Release a hold")
      .takes(Body::foreign)
      .answers<service::ReleasedHold>();
  table.add("publishJoinable", "POST", "servers/{serverId}/joinable-session", may::kAllocate, publish_joinable)
      .does("Offer the open seats of a running session; not renewed")
      .takes(Body::foreign, joinable_request_shape())
      .answers<PublishedJoinable>()
      .refuses(409, "seats_exceed_capacity");
  table.add("getJoinable", "GET", "servers/{serverId}/joinable-session", may::kAllocate, get_joinable)
      .does("Read the record and its backfills")
      .answers<JoinableAnswer>();
  table.add("withdrawJoinable", "DELETE", "servers/{serverId}/joinable-session", may::kAllocate, withdraw_joinable)
      .does("Withdraw the record")
      .takes(Body::foreign)
      .answers<ServerIs<"withdrawn">>();
}

}  // namespace fleet::api
