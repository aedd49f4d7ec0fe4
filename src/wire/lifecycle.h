#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace fleet::wire {

enum class State : uint8_t { ready, allocated, in_session, draining };
inline constexpr std::array<std::string_view, 4> kStates = {"ready", "allocated", "in_session", "draining"};

enum class Reason : uint8_t { none, booting, unhealthy, retiring, shutdown, disconnected, reserved };
inline constexpr std::array<std::string_view, 7> kReasons = {"",         "booting",      "unhealthy", "retiring",
                                                             "shutdown", "disconnected", "reserved"};

struct Lifecycle {
  State state = State::draining;
  Reason reason = Reason::booting;
  bool operator==(const Lifecycle&) const = default;
};

// Who depends on a server. recycle.emptySeconds asks whether it is occupied; all else that stops, drains or picks a
// server asks whether it is in use.
struct Use {
  bool has_players = false;  // By the last count that was known.
  bool has_holds = false;
  bool has_joiners = false;
  bool has_session = false;
  bool is_reserved = false;  // By its game, for players whom it expects.

  constexpr bool occupied() const { return has_players || has_holds || has_joiners || is_reserved; }
  constexpr bool in_use() const { return occupied() || has_session; }
};

// In order of precedence. Only Discovery can know the first and the last.
struct Facts {
  bool disconnected = false;
  bool stopping = false;
  bool retiring = false;
  bool recycle_failed = false;
  bool shutting_down = false;
  bool booting = false;
  bool unhealthy = false;
  bool reserved = false;
  bool has_session = false;
  bool claim_on_its_way = false;
};

// The state is never stored: both ends compute it from facts, here.
constexpr Lifecycle lifecycle_of(const Facts& facts) {
  if (facts.disconnected) return {State::draining, Reason::disconnected};
  if (facts.stopping) return {State::draining, Reason::shutdown};
  if (facts.retiring) return {State::draining, Reason::retiring};
  if (facts.recycle_failed) return {State::draining, Reason::unhealthy};
  if (facts.shutting_down) return {State::draining, Reason::shutdown};
  if (facts.booting) return {State::draining, Reason::booting};
  if (facts.unhealthy) return {State::draining, Reason::unhealthy};
  if (facts.reserved) return {State::draining, Reason::reserved};
  if (facts.has_session) return {State::in_session, Reason::none};
  return {facts.claim_on_its_way ? State::allocated : State::ready, Reason::none};
}

// Facts that give what an agent reported, for Discovery to add its own to.
constexpr Facts facts_behind(Lifecycle reported) {
  return {.retiring = reported.reason == Reason::retiring,
          .shutting_down = reported.reason == Reason::shutdown,
          .booting = reported.reason == Reason::booting,
          .unhealthy = reported.state == State::draining && reported.reason != Reason::reserved,
          .reserved = reported.reason == Reason::reserved,
          .has_session = reported.state == State::in_session};
}

}  // namespace fleet::wire
