#pragma once

#include <deque>
#include <set>

#include "sdk/call.h"
#include "sdk_gamelift/game_session.h"

// GameLift's server SDK 5. This reads and writes its JSON; sdk::Call has the rules.
namespace fleet::sdk_gamelift {

inline constexpr size_t kMaxMessageBytes = 1 << 20;

// One game process's side of the conversation, however often it dials. It has no socket.
class Codec {
 public:
  explicit Codec(std::vector<uint16_t> game_ports) : game_ports_(std::move(game_ports)) {}

  struct Answer {
    std::string message;
    Task after_sending;
  };
  Answer answer(const sdk::Call& call, std::string_view message);
  std::vector<std::string> take_news(const sdk::Call& call);  // What it has yet to be told. Ask after each answer too.
  void hang_up(const sdk::Call& call) const;                  // In a match it may only be dialling again.

  // The SDK answers no push, and a socket may die with one in it. So each is kept until it is known to have been read.
  void confirm_push();                 // The oldest.
  void resume(const sdk::Call& call);  // On a new socket. Those that are not confirmed are news once more.

 private:
  static constexpr size_t kRememberedAnswers = 256;

  struct Push {
    Json message;
    AllocationId session;  // Which it is about, if any.
  };

  using Handler = Result<Json> (Codec::*)(const sdk::Call&, const Json& request);

  Result<Json> dispatch(const sdk::Call& call, const Json& request);
  Result<> check_session(const Json& named) const;
  void tell_of_session(Json message);
  bool is_stale(const Push& push) const;
  void follow_session(const sdk::Call& call, const session::SharedView& view);
  void follow_backfills(const sdk::Call& call);

  Result<Json> activate_process(const sdk::Call& call, const Json& request);
  Result<Json> beat(const sdk::Call& call, const Json& request);
  Result<Json> terminate_process(const sdk::Call& call, const Json& request);
  Result<Json> activate_session(const sdk::Call& call, const Json& request);
  template <auto kChange>
  Result<Json> change_player(const sdk::Call& call, const Json& request);
  Result<Json> set_policy(const sdk::Call& call, const Json& request);
  Result<Json> describe_players(const sdk::Call& call, const Json& request);
  Result<Json> start_backfill(const sdk::Call& call, const Json& request);
  Result<Json> stop_backfill(const sdk::Call& call, const Json& request);

  std::vector<uint16_t> game_ports_;
  bool is_activated_ = false;
  bool hears_pushes_ = false;  // The SDK drops them until it has taken in the answer to its activation.
  bool is_told_to_stop_ = false;
  bool awaits_backfill_ = false;
  std::optional<GameSession> session_;
  AllocationId activated_session_;
  std::set<AllocationId> told_backfills_;
  std::vector<Push> news_;
  std::vector<Push> unconfirmed_;
  Task after_sending_;
  // By request id. A call that times out is sent again, and a player session may be accepted only once.
  std::deque<std::pair<std::string, std::string>> answered_;
};

}  // namespace fleet::sdk_gamelift
