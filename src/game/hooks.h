#pragma once

#include <deque>

#include "config/config.h"
#include "game/side_command.h"
#include "wire/requests.h"

namespace fleet::game {

// Tells a game with no SDK of each of its matches, and that it is wanted gone. That goes one step at a time: the
// operator's command, and then the console's.
class Hooks {
 public:
  static constexpr Millis kTimeout = 30s;  // With the command, and with a console that cannot be reached.
  static constexpr size_t kMaxWaitingSteps = 8192;

  using Type = std::function<void(const std::string& command, std::function<void(const wire::Reply&)> answered)>;

  Hooks(io::Loop& loop, process::ProcessTree& processes, const config::Game& settings, Type type)
      : loop_(loop), settings_(settings), type_(std::move(type)), side_(loop, processes, SideCommand::Keeps::errors) {}
  ~Hooks() { stop(); }

  void tell(const process::Command& game, const ServerId& server, const wire::Allocate& session);
  void tell(wire::LeaveReason reason, Time stops_at);
  void stop();  // The game has gone.

 private:
  void add_step(std::string name, Task task);
  void add_typing(const std::string& name, const std::string& command);
  void next();
  void finish_step(const std::string& problem);
  Result<> execute(process::Command command, const std::string& match);
  void type(const std::string& command, Time give_up_at);

  io::Loop& loop_;
  const config::Game& settings_;
  Type type_;
  SideCommand side_;
  std::deque<std::pair<std::string, Task>> steps_;  // Each with its name for the log. The first is under way.
  std::shared_ptr<bool> life_ = std::make_shared<bool>();
  std::string file_;
  Timer timer_{loop_};
};

}  // namespace fleet::game
