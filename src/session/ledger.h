#pragma once

#include <deque>

#include "session/admissions.h"
#include "session/counters.h"
#include "session/joinable.h"
#include "session/lists.h"
#include "session/tracked_players.h"
#include "wire/requests.h"

namespace fleet::session {

struct Session : wire::Allocate {
  Time delivered_at;
  bool has_roster = false;
  Time loads_by = kNever;  // Until its game has said that it has loaded it.
  bool is_closed = false;  // By its game, to holds.

  bool is_loading() const { return loads_by != kNever; }
};

struct Backfill : wire::Backfill {
  Time delivered_at;
  int64_t pending = 0;  // Joiners that the players count does not show yet.
  std::string session_alias;
};

struct Hold : wire::HoldSeats {
  Time expires_at;
  int64_t arrived = 0;  // Players whom its player sessions have admitted, and who are counted as players instead.
};

// Everything that has been granted on this server. One sum, free(), guards every grant.
class Ledger {
 public:
  static constexpr size_t kRememberedIds = 100;

  // What the profile asks of matches from now on.
  struct Rules {
    std::optional<Millis> load_timeout;
    bool is_led_by_host = false;  // It has one match at a time, and holds only in one.
  };
  void follow(Rules rules) { rules_ = rules; }

  // A live id succeeds again and changes nothing. Otherwise a server that is `draining` refuses.
  // A match that is private, or has a roster, ends the holds that it would have refused.
  Result<> allocate(const wire::Allocate& request, bool draining, Time now);
  Result<> backfill(const wire::Backfill& request, bool draining, Time now);
  Result<> reserve(const wire::HoldSeats& request, bool draining, Time now);
  void allocate_self(Time now);
  void start_selected(const AllocationId& id, Time now);  // A selector has checked that there is room.
  void reserve_until(std::optional<Time> end) { reserved_until_ = end; }

  // These fail with `not_found`, and the third with `refused` too.
  Result<> loaded(const AllocationId& session, Time now);
  Result<> set_closed(const AllocationId& session, bool is_closed);
  Result<> accept_player(std::string_view player_session);
  Result<> remove_player(std::string_view player_session, Time now) { return admissions_.remove(player_session, now); }

  // Ends a backfill, or a session with its backfills and record. False if the id is not live.
  bool end(const AllocationId& id);
  void end_sessions();
  void release(const wire::Release& request);
  void forget_game();

  // A backend may name the session as it likes, or not at all: it then means the newest, or else the next.
  // Fails with `seats_exceed_capacity` or `server_not_in_session`.
  Result<> publish(wire::Joinable record, bool from_game, Time now);

  // Call after time has passed, and after the counters have changed.
  void advance(Time now);
  Time deadline() const;

  wire::Use use() const;
  std::optional<Time> reserved_until() const { return reserved_until_; }
  Counter players() const;  // However they are counted.
  int64_t free(std::string_view counter, const Hold* replaced = nullptr) const;
  wire::ByName<wire::CounterStatus> counter_statuses() const;
  void describe(wire::Status& status, Time now) const;
  uint64_t revision() const { return revision_ + joinable_.revision(); }  // Of all but the counters.

  Counters& counters() { return counters_; }
  const Counters& counters() const { return counters_; }
  Lists& lists() { return lists_; }
  const Lists& lists() const { return lists_; }
  TrackedPlayers& tracked() { return tracked_; }
  const TrackedPlayers& tracked() const { return tracked_; }
  JoinableRecord& joinable() { return joinable_; }
  const std::vector<Session>& sessions() const { return sessions_; }     // Oldest first.
  const std::vector<Backfill>& backfills() const { return backfills_; }  // Oldest first.
  const std::vector<Hold>& holds() const { return holds_; }              // Soonest to expire first.
  const Hold* find_hold(const ReservationId& id) const;
  const Session* find_session(const AllocationId& id) const;
  const Session* overdue_session(Time now) const;  // One that should have been loaded by now.
  const Admissions& admissions() const { return admissions_; }

  // The newest session or backfill, or null once it has ended. An older one is never announced, since the game would
  // start it again.
  const Session* announced_session() const;
  const Backfill* announced_backfill() const;

 private:
  Counter value_of(std::string_view counter) const;
  bool is_closed() const;
  bool needs_offer(const wire::HoldSeats& request) const;
  Result<> check_open_to(const wire::HoldSeats& request) const;
  void expect_players(Hold& hold, wire::PlayerSessions sessions, Time now);  // In place of any before.
  void check_invariants() const;
  void start(Session session);
  template <typename Grant, typename Ended>
  bool end_where(std::vector<Grant>& grants, std::deque<std::string>& ended_ids, Ended ended);

  Rules rules_;
  Admissions admissions_;
  Counters counters_;
  Lists lists_;
  TrackedPlayers tracked_;
  std::optional<Time> reserved_until_;
  JoinableRecord joinable_;
  std::vector<Session> sessions_;
  std::vector<Backfill> backfills_;
  std::vector<Hold> holds_;
  AllocationId newest_session_;
  AllocationId newest_backfill_;
  std::deque<std::string> ended_allocations_;
  std::deque<std::string> ended_holds_;
  int64_t players_seen_ = 0;
  Time last_self_allocation_;
  uint64_t revision_ = 0;
};

}  // namespace fleet::session
