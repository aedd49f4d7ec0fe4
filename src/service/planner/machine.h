#pragma once

#include "service/planner/machine_group.h"

namespace fleet::planner {

// The life of a rented machine:
//
//   booting --> running <--> emptying      Its node joins. It is emptied once it has been needless for a while, and
//      |                        |          recalled if it is needed again.
//      +------> removing <------+          It has never joined, or its node has said that it has nothing left.
//                  |
//                gone                      From any state, once it is not listed and nothing of it answers. Until
//                                          then it counts towards `max`.
enum class MachineState : uint8_t { booting, running, emptying, removing, gone };
inline constexpr std::array<std::string_view, 5> kMachineStates = {"booting", "running", "emptying", "removing",
                                                                   "gone"};

// A rented machine, whose name is its node's id. It is in the store before its group's command hears of it.
struct Machine {
  static constexpr Millis kTimeToAsk = 10s;  // After that, its `add` is never begun.
  static constexpr Millis kCommandTimeout = 60s;

  std::string group;
  Time created_at;
  bool is_spot = false;     // As its group was then.
  bool is_adopted = false;  // It was found in its group's list, by a store that did not have it.

  // See nodes::MachineTokens. One that is adopted has none of these.
  std::string token_hash;
  std::string join_hash;
  std::string salt;
  std::string join_attempt;

  Time answered_at = kNever;  // When `add` ended by itself.
  bool was_promised = false;  // With a yes.
  bool is_listed = false;
  bool was_listed = false;
  Time joined_at = kNever;
  bool is_emptying = false;
  Time given_up_at = kNever;  // That is for good.
  std::string why_given_up;   // Unless it was simply no longer needed.
  bool has_work = false;      // Its node has dialled since, and last had servers or files.
  // Each `remove` counts, since one that says yes may have done nothing.
  MachineGroupRecord::Failures removes;
  Time gone_at = kNever;

  bool has_joined() const { return joined_at != kNever; }
  bool is_given_up() const { return given_up_at != kNever; }
  bool is_gone() const { return gone_at != kNever; }
  MachineState state() const {
    using enum MachineState;
    if (is_gone()) return gone;
    if (is_given_up()) return removing;
    if (!has_joined()) return booting;
    return is_emptying ? emptying : running;
  }
  void give_up(std::string why, Time now) {
    given_up_at = now;
    why_given_up = std::move(why);
  }

  static void fields(auto& self, auto& field) {
    field("group", self.group)("created_at", self.created_at)("spot", self.is_spot)("adopted", self.is_adopted);
    field("token_sha256", self.token_hash)("join_sha256", self.join_hash)("salt", self.salt);
    field("join_attempt", self.join_attempt)("answered_at", self.answered_at)("promised", self.was_promised);
    field("listed", self.is_listed)("was_listed", self.was_listed)("joined_at", self.joined_at);
    field("emptying", self.is_emptying)("given_up_at", self.given_up_at)("why", self.why_given_up);
    field("has_work", self.has_work)("removes", self.removes)("gone_at", self.gone_at);
  }
};

}  // namespace fleet::planner
