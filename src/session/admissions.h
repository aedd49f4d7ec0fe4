#pragma once

#include <memory>

#include "wire/player_sessions.h"

namespace fleet::session {

// A player session, from the grant that brought it until its player has left.
struct Admission : wire::PlayerSession {
  enum class State : uint8_t { expected, present, left, missed };

  std::string grant;
  std::shared_ptr<const RawJson> context;  // Of a hold.
  Time created_at;
  Time expected_until = kNever;
  Time ended_at = kNever;
  State state = State::expected;

  bool is_over() const { return state >= State::left; }
};

// Who may come into the match, for a game that asks before it lets a player in. Each id admits one player, once.
class Admissions {
 public:
  static constexpr size_t kMaxOver = 1000;  // That are remembered.

  // Each is like `pattern`.
  void expect(const wire::PlayerSessions& sessions, const Admission& pattern);
  void expect_until(std::string_view grant, Time until);
  Result<> accept(std::string_view id);
  Result<> remove(std::string_view id, Time now);
  void advance(Time now);
  Time deadline() const { return deadline_; }

  const std::vector<Admission>& all() const { return all_; }  // Oldest first.
  int64_t count(std::string_view grant, Admission::State state) const;
  wire::Values present_players() const;

 private:
  void tidy();

  std::vector<Admission> all_;
  Time deadline_ = kNever;
};

}  // namespace fleet::session
