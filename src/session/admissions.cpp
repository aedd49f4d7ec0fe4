#include "session/admissions.h"

#include <algorithm>
#include <set>

#include "session/refusals.h"

namespace fleet::session {

namespace {

Error unknown_player_session() { return {"this match has no such player session", "not_found"}; }

}  // namespace

void Admissions::expect(const wire::PlayerSessions& sessions, const Admission& pattern) {
  for (const wire::PlayerSession& session : sessions) {
    static_cast<wire::PlayerSession&>(all_.emplace_back(pattern)) = session;
  }
  tidy();
}

void Admissions::expect_until(std::string_view grant, Time until) {
  for (Admission& one : all_) {
    if (one.grant == grant && one.state == Admission::State::expected) one.expected_until = until;
  }
  tidy();
}

Result<> Admissions::accept(std::string_view id) {
  const auto found = std::ranges::find(all_, id, &Admission::id);
  if (found == all_.end()) return unknown_player_session();
  if (found->state == Admission::State::missed) return refused("that player session has run out");
  if (found->state != Admission::State::expected) return refused("that player session has been used");
  found->state = Admission::State::present;
  tidy();
  return {};
}

Result<> Admissions::remove(std::string_view id, Time now) {
  const auto found = std::ranges::find(all_, id, &Admission::id);
  if (found == all_.end()) return unknown_player_session();
  if (found->is_over()) return {};
  found->state = Admission::State::left;
  found->ended_at = now;
  tidy();
  return {};
}

void Admissions::advance(Time now) {
  if (now < deadline_) return;
  for (Admission& one : all_) {
    if (one.state != Admission::State::expected || now < one.expected_until) continue;
    one.state = Admission::State::missed;
    one.ended_at = now;
  }
  tidy();
}

void Admissions::tidy() {
  auto surplus = std::ranges::count_if(all_, &Admission::is_over) - static_cast<int64_t>(kMaxOver);
  std::erase_if(all_, [&](const Admission& one) { return one.is_over() && surplus-- > 0; });
  deadline_ = kNever;
  for (const Admission& one : all_) {
    if (one.state == Admission::State::expected) deadline_ = std::min(deadline_, one.expected_until);
  }
}

int64_t Admissions::count(std::string_view grant, Admission::State state) const {
  return std::ranges::count_if(all_, [&](const Admission& one) { return one.state == state && one.grant == grant; });
}

// A player who has come back may be present twice for a moment.
wire::Values Admissions::present_players() const {
  wire::Values players;
  std::set<std::string_view> seen;
  for (const Admission& one : all_) {
    if (one.state == Admission::State::present && seen.insert(one.player).second) players.push_back(one.player);
  }
  return players;
}

}  // namespace fleet::session
