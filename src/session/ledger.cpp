#include "session/ledger.h"

#include <algorithm>
#include <cassert>

#include "base/text.h"
#include "wire/matches.h"

namespace fleet::session {
namespace {

using config::kPlayers;
using config::kSessions;
using wire::kJoinerTimeout;

template <typename Grants, typename GrantId>
auto* find_grant(Grants& grants, const GrantId& id) {
  const auto found = std::ranges::find(grants, id, &Grants::value_type::id);
  return found == grants.end() ? nullptr : &*found;
}

// The name under which a grant is remembered once it has ended. An id that a player has used up is still free for
// others.
std::string tombstone_of(const auto& grant) {
  if constexpr (requires { grant.owner_player_id; }) {
    if (!grant.owner_player_id.empty()) return cat(grant.id, " of ", grant.owner_player_id);
  }
  return grant.id.str();
}

// A player may choose a hold's id, and must not reach a session's players by it.
std::string name_in_admissions(const auto& grant) {
  return cat(requires { grant.owner_player_id; } ? "hold " : "", grant.id);
}

Error not_running(const AllocationId& session) { return {cat("session ", session, " is not running"), "not_found"}; }

bool is_owned_by_player(const wire::HoldSeats& hold) { return !hold.owner_player_id.empty(); }

Result<> check_new(const std::string& id, const std::deque<std::string>& ended, bool draining) {
  if (std::ranges::find(ended, id) != ended.end()) return Error{cat(id, " has already ended"), "allocation_reused"};
  if (draining) return Error{"the server is out of rotation", "draining"};
  return {};
}

}  // namespace

wire::Use Ledger::use() const {
  return {.has_players = players().count > 0,
          .has_holds = !holds_.empty(),
          .has_joiners = std::ranges::any_of(backfills_, [](const Backfill& one) { return one.pending > 0; }),
          .has_session = !sessions_.empty(),
          .is_reserved = reserved_until_.has_value()};
}

// A game may count in several ways at once. The highest count and the lowest capacity sell no seat twice.
Counter Ledger::players() const {
  const Counter counter = counters_.find(kPlayers).value_or(Counter{});
  const wire::List* list = lists_.find(kPlayers);
  std::optional<int64_t> capacity = counters_.chosen_capacity(kPlayers);
  for (const auto other : {tracked_.capacity, list != nullptr ? std::optional(list->capacity) : std::nullopt}) {
    if (other) capacity = std::min(*other, capacity.value_or(*other));
  }
  return {std::max({counter.count, tracked_.count(), list != nullptr ? std::ssize(list->values) : 0}),
          capacity.value_or(counter.capacity)};
}

Counter Ledger::value_of(std::string_view counter) const {
  return counter == kPlayers ? players() : counters_.find(counter).value_or(Counter{});
}

int64_t Ledger::free(std::string_view counter, const Hold* replaced) const {
  const Counter value = value_of(counter);
  int64_t claimed = 0;
  int64_t coming = 0;
  for (const Session& session : sessions_) {
    if (counter == kPlayers) coming += admissions_.count(session.id.str(), Admission::State::expected);
    if (const auto claim = session.claims.find(counter); claim != session.claims.end()) claimed += claim->second;
  }
  // The larger of the count and the claims is used, so that a game that reports late is not oversold.
  int64_t left = std::max<int64_t>(value.capacity - std::max(value.count + coming, claimed), 0);
  if (counter == kPlayers) {
    for (const Hold& hold : holds_) left -= &hold == replaced ? 0 : hold.seats - hold.arrived;
    for (const Backfill& backfill : backfills_) left -= backfill.pending;
  }
  return std::max<int64_t>(left, 0);
}

Result<> Ledger::allocate(const wire::Allocate& request, bool draining, Time now) {
  if (find_grant(sessions_, request.id) != nullptr) return {};
  if (find_grant(backfills_, request.id) != nullptr) return Error{"that id is a backfill's", "allocation_reused"};
  if (auto fresh = check_new(request.id.str(), ended_allocations_, draining); !fresh) return fresh;
  const size_t most = rules_.is_led_by_host ? 1 : wire::kMaxSessions;
  if (sessions_.size() >= most) return Error{cat(most, most == 1 ? " session runs" : " sessions run"), "no_capacity"};
  for (const auto& [counter, amount] : request.claims) {
    if (amount > free(counter)) return Error{cat(counter, " has ", free(counter), " free"), "no_capacity"};
  }
  const bool has_roster = !wire::roster_in({request.context}).items().empty();
  end_where(holds_, ended_holds_, [&](const Hold& hold) {
    return (request.is_private && hold.is_quick_join) || (has_roster && is_owned_by_player(hold));
  });
  admissions_.expect(request.player_sessions, {.grant = request.id.str(), .created_at = now});
  start({request, now, has_roster});
  return {};
}

void Ledger::allocate_self(Time now) {
  last_self_allocation_ = std::max(now, last_self_allocation_ + 1ms);
  start_selected(AllocationId(cat("self-", epoch_ms(last_self_allocation_))), now);
  sessions_.back().loads_by = kNever;
}

void Ledger::start_selected(const AllocationId& id, Time now) {
  start({{id, {{std::string(kSessions), 1}}, RawJson{"{}"}}, now});
}

void Ledger::start(Session session) {
  if (rules_.load_timeout) {
    session.loads_by = session.delivered_at + *rules_.load_timeout;
  } else {
    admissions_.expect_until(session.id.str(), session.delivered_at + kJoinerTimeout);
  }
  newest_session_ = session.id;
  joinable_.adopt(session.id);
  sessions_.push_back(std::move(session));
  counters_.track(kSessions, std::ssize(sessions_));
  ++revision_;
}

// Its players are told only now, so their time to come begins here.
Result<> Ledger::loaded(const AllocationId& session, Time now) {
  Session* found = find_grant(sessions_, session);
  if (found == nullptr) return not_running(session);
  if (std::exchange(found->loads_by, kNever) == kNever) return {};
  admissions_.expect_until(session.str(), now + kJoinerTimeout);
  ++revision_;
  return {};
}

Result<> Ledger::set_closed(const AllocationId& session, bool is_closed) {
  Session* found = find_grant(sessions_, session);
  if (found == nullptr) return not_running(session);
  if (std::exchange(found->is_closed, is_closed) != is_closed) ++revision_;
  return {};
}

Result<> Ledger::accept_player(std::string_view player_session) {
  if (Result<> accepted = admissions_.accept(player_session); !accepted) return accepted;
  for (Hold& hold : holds_) {
    hold.arrived += std::ranges::count(hold.player_sessions, player_session, &wire::PlayerSession::id);
  }
  return {};
}

Result<> Ledger::backfill(const wire::Backfill& request, bool draining, Time now) {
  if (find_grant(backfills_, request.id) != nullptr) return {};
  if (find_grant(sessions_, request.id) != nullptr) return Error{"that id is a session's", "allocation_reused"};
  if (auto fresh = check_new(request.id.str(), ended_allocations_, draining); !fresh) return fresh;
  if (find_grant(sessions_, request.session) == nullptr) {
    return Error{cat("session ", request.session, " is not running"), "server_not_in_session"};
  }
  if (const int64_t open = joinable_.open_seats(request.session); request.seats > open) {
    return Error{cat("the session offers ", open, " seats"), "seats_unavailable"};
  }
  if (request.seats > free(kPlayers) || backfills_.size() >= wire::kMaxBackfills) {
    return Error{cat(free(kPlayers), " seats are free, and ", backfills_.size(), " backfills live"), "counter_full"};
  }
  joinable_.lower(request.seats);
  newest_backfill_ = request.id;
  backfills_.push_back({request, now, request.seats, joinable_.alias()});
  admissions_.expect(request.player_sessions,
                     {.grant = request.id.str(), .created_at = now, .expected_until = now + kJoinerTimeout});
  return {};
}

bool Ledger::is_closed() const {
  if (sessions_.empty()) return rules_.is_led_by_host;
  return std::ranges::all_of(sessions_, [](const Session& one) { return one.is_loading() || one.is_closed; });
}

// Whether the hold may take only seats that the game has offered.
bool Ledger::needs_offer(const wire::HoldSeats& request) const {
  return is_owned_by_player(request) && std::ranges::any_of(sessions_, &Session::has_roster);
}

Result<> Ledger::check_open_to(const wire::HoldSeats& request) const {
  if (is_closed()) return Error{"the game has no match that is loaded and open to new players", "no_seats"};
  if (request.is_quick_join && std::ranges::any_of(sessions_, &Session::is_private)) {
    return Error{"a private match is running", "no_seats"};
  }
  if (!needs_offer(request)) return {};
  const auto offers_enough = [&](const Session& session) { return joinable_.open_seats(session.id) >= request.seats; };
  if (std::ranges::any_of(sessions_, offers_enough)) return {};
  return Error{"a match is running, and has not offered that many seats to other players", "no_seats"};
}

void Ledger::expect_players(Hold& hold, wire::PlayerSessions sessions, Time now) {
  if (sessions.empty()) return;
  sessions.resize(std::min<size_t>(sessions.size(), hold.seats - hold.arrived));
  admissions_.expect_until(name_in_admissions(hold), Time());
  admissions_.expect(sessions, {.grant = name_in_admissions(hold),
                                .context = std::make_shared<RawJson>(hold.context),
                                .created_at = now,
                                .expected_until = hold.expires_at});
  hold.player_sessions = std::move(sessions);
}

// A game finds a hold by its id alone, so one server has each id once. A backend's takes the place of a player's.
Result<> Ledger::reserve(const wire::HoldSeats& request, bool draining, Time now) {
  Hold* same_id = find_grant(holds_, request.id);
  if (same_id != nullptr && same_id->owner_player_id == request.owner_player_id) {
    // Discovery has given up its first try, so the ids of that one are known to nobody.
    if (same_id->player_sessions != request.player_sessions) expect_players(*same_id, request.player_sessions, now);
    return {};
  }
  if (same_id != nullptr && is_owned_by_player(request)) {
    return Error{"another hold on that server has that reservationId", "reservation_id_taken"};
  }
  if (auto fresh = check_new(tombstone_of(request), ended_holds_, draining); !fresh) return fresh;
  if (auto welcome = check_open_to(request); !welcome) return welcome;
  const int64_t seats = free(kPlayers, same_id);
  if (request.seats > seats || (same_id == nullptr && holds_.size() >= wire::kMaxHolds)) {
    return Error{cat(seats, " seats are free, and ", holds_.size(), " holds live"), "no_seats"};
  }
  release({request.id});
  // An offered seat is used up as by a backfill, since a hold that ends does not say whether its player came.
  if (needs_offer(request)) joinable_.lower(request.seats);
  const Time expires_at = now + request.ttl;
  const auto place = std::ranges::upper_bound(holds_, expires_at, {}, &Hold::expires_at);
  expect_players(*holds_.insert(place, {request, expires_at}), request.player_sessions, now);
  ++revision_;
  return {};
}

template <typename Grant, typename Ended>
bool Ledger::end_where(std::vector<Grant>& grants, std::deque<std::string>& ended_ids, Ended ended) {
  for (const Grant& grant : grants) {
    if (!ended(grant)) continue;
    if (!grant.player_sessions.empty()) admissions_.expect_until(name_in_admissions(grant), Time());
    ended_ids.push_back(tombstone_of(grant));
    if (ended_ids.size() > kRememberedIds) ended_ids.pop_front();
    ++revision_;
  }
  return std::erase_if(grants, ended) > 0;
}

bool Ledger::end(const AllocationId& id) {
  joinable_.withdraw_for(id);
  const bool backfill =
      end_where(backfills_, ended_allocations_, [&](const Backfill& one) { return one.id == id || one.session == id; });
  const bool session = end_where(sessions_, ended_allocations_, [&](const Session& one) { return one.id == id; });
  counters_.track(kSessions, std::ssize(sessions_));
  if (session && rules_.is_led_by_host) {
    end_where(holds_, ended_holds_, [](const Hold&) { return true; });
    admissions_ = {};
    tracked_ = {};
  }
  return backfill || session;
}

void Ledger::end_sessions() {
  while (!sessions_.empty()) end(AllocationId(sessions_.front().id));
  assert(backfills_.empty());
}

void Ledger::release(const wire::Release& request) {
  end_where(holds_, ended_holds_, [&](const Hold& hold) {
    return hold.id == request.id &&
           (request.owner_player_id.empty() || request.owner_player_id == hold.owner_player_id);
  });
}

void Ledger::forget_game() {
  end_sessions();
  end_where(holds_, ended_holds_, [](const Hold&) { return true; });
  joinable_.withdraw();
  counters_.forget_game();
  lists_.forget_game();
  tracked_ = {};
  admissions_ = {};
  reserved_until_.reset();
}

Result<> Ledger::publish(wire::Joinable record, bool from_game, Time now) {
  const int64_t room = std::max<int64_t>(players().capacity - players().count, 0);
  if (record.open_seats > room) {
    if (from_game) joinable_.stop_renewing();
    return Error{cat("it offers ", record.open_seats, " seats, but the players counter has room for ", room),
                 "seats_exceed_capacity"};
  }
  if (find_grant(sessions_, record.session) == nullptr) {
    if (from_game || std::ranges::count(ended_allocations_, record.session.str()) > 0) {
      return Error{cat("session ", record.session, " is not running"), "server_not_in_session"};
    }
    record.alias = record.session.str();
    record.session = sessions_.empty() ? AllocationId() : sessions_.back().id;
  }
  joinable_.publish(std::move(record), from_game, now);
  return {};
}

void Ledger::advance(Time now) {
  joinable_.advance(now);
  if (!holds_.empty() && holds_.front().expires_at <= now) {
    end_where(holds_, ended_holds_, [&](const Hold& hold) { return hold.expires_at <= now; });
  }
  // Such a game has no call that ends a backfill, and a long match would run out of them.
  end_where(backfills_, ended_allocations_,
            [&](const Backfill& one) { return rules_.is_led_by_host && now >= one.delivered_at + kJoinerTimeout; });
  admissions_.advance(now);
  const int64_t present = players().count;
  int64_t arrived = std::max<int64_t>(present - std::exchange(players_seen_, present), 0);
  for (Backfill& backfill : backfills_) {
    if (!backfill.player_sessions.empty()) {  // Then it is known who has come.
      backfill.pending = admissions_.count(backfill.id.str(), Admission::State::expected);
      continue;
    }
    if (now >= backfill.delivered_at + kJoinerTimeout) backfill.pending = 0;
    const int64_t theirs = std::min(arrived, backfill.pending);
    backfill.pending -= theirs;
    arrived -= theirs;
  }
}

Time Ledger::deadline() const {
  Time soonest = std::min({joinable_.deadline(), reserved_until_.value_or(kNever), admissions_.deadline()});
  for (const Session& session : sessions_) soonest = std::min(soonest, session.loads_by);
  if (!holds_.empty()) soonest = std::min(soonest, holds_.front().expires_at);
  for (const Backfill& backfill : backfills_) {
    if (backfill.pending > 0) return std::min(soonest, backfill.delivered_at + kJoinerTimeout);
  }
  return soonest;
}

wire::ByName<wire::CounterStatus> Ledger::counter_statuses() const {
  wire::ByName<wire::CounterStatus> statuses;
  for (const auto& [name, own] : counters_.all()) {
    const Counter value = value_of(name);
    statuses[name] = {std::min(value.count, value.capacity), value.capacity, free(name)};
  }
  return statuses;
}

void Ledger::check_invariants() const {
  assert(std::ranges::is_sorted(holds_, {}, &Hold::expires_at));
  for (const Backfill& one : backfills_) {
    assert(find_grant(sessions_, one.session) != nullptr);
    assert(one.pending >= 0 && one.pending <= one.seats);
  }
}

void Ledger::describe(wire::Status& status, Time now) const {
  check_invariants();
  status.in_use = use().in_use();
  status.counters = counter_statuses();
  status.lists = *lists_.all();
  status.is_closed = is_closed();
  for (const Session& one : sessions_) {
    status.sessions.push_back({one.id, one.claims, one.delivered_at, one.is_private, one.has_roster, one.is_loading()});
  }
  for (const Backfill& one : backfills_) {
    status.backfills.push_back({one.id, one.session, one.seats, one.delivered_at, one.session_alias});
  }
  for (const Hold& one : holds_) status.holds.push_back({one.id, one.seats, one.expires_at - now, one.owner_player_id});
  status.joinable = joinable_.status(now);
}

const Hold* Ledger::find_hold(const ReservationId& id) const { return find_grant(holds_, id); }
const Session* Ledger::find_session(const AllocationId& id) const { return find_grant(sessions_, id); }

const Session* Ledger::overdue_session(Time now) const {
  const auto found = std::ranges::find_if(sessions_, [&](const Session& one) { return now >= one.loads_by; });
  return found == sessions_.end() ? nullptr : &*found;
}

const Session* Ledger::announced_session() const { return find_grant(sessions_, newest_session_); }
const Backfill* Ledger::announced_backfill() const { return find_grant(backfills_, newest_backfill_); }

}  // namespace fleet::session
