#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "base/backoff.h"
#include "base/message_socket.h"
#include "base/scheduler.h"
#include "base/token_bucket.h"
#include "session/server.h"

namespace fleet::discovery {

// The agent's end of the agent socket: dials, stays connected, reports and answers. It has no socket or clock of its
// own, so the simulation and the benchmarks run this same code.
class Link {
 public:
  static constexpr Millis kUpgradeTimeout = 10s;
  static constexpr Millis kWelcomeTimeout = 15s;
  static constexpr Millis kPingPeriod = 15s;
  static constexpr Millis kBadTokenWait = 60s;
  static constexpr Millis kGoodbyeTimeout = 2s;
  static constexpr Millis kCasualStatusGap = 100ms;

  using Respond = std::function<void(const wire::Reply&)>;

  // What the link needs of the agent around it. Only the first three are required.
  struct Host {
    session::Access access;
    std::function<void(std::function<void(Dialled)>)> dial;  // Answers once, later, within kUpgradeTimeout.
    std::function<void(const Note&)> note;
    std::function<wire::Reply(const Json& agent_config)> configure;
    std::function<void(const std::string& command, Respond)> run_command;
    std::function<wire::Reply(const std::string& id)> delete_artifact;
    std::function<void(const Json& frame)> lease;
    Task welcomed;
    Task lost;
    Json description;  // hello's `host`.
  };

  Link(Scheduler& scheduler, Host host, uint64_t seed);

  void start() { dial(); }
  void dial_now();  // If it is waiting to, since what it was refused for has changed.
  bool online() const { return phase_ == Phase::online; }

  void status_changed(bool urgent);
  void report_exit(const wire::Exit& exit);

  // For reports that can wait or be lost. They are held back while the socket is busy, so that they delay no reply.
  bool has_room() const;
  void report(const Json& frame);

  void announce_drain(Task announced);                     // Calls back once Discovery has read the status, or is away.
  void say_goodbye(const std::string& signal, Task gone);  // The last call.

 private:
  enum class Phase : uint8_t { waiting, dialling, greeting, online, leaving, ended };

  void dial();
  void dialled(Dialled outcome);
  void greet();
  void receive(std::string_view text);
  void welcome(const Json& frame);
  void answer(const Json& frame);
  void carry_out(const wire::Request& request, const Respond& respond);
  void send_status();
  void ping();
  void ponged();
  void closed(uint16_t code, const std::string& reason);
  void hang_up();
  void redial(const std::string& problem, std::optional<Millis> wait = std::nullopt);
  void give_up(const std::string& problem);

  Scheduler& scheduler_;
  Host host_;
  Random random_;
  Phase phase_ = Phase::waiting;
  std::unique_ptr<MessageSocket> socket_;
  // Late callbacks hold it weakly: it goes with the dial or socket that they belong to.
  std::shared_ptr<bool> attempt_;

  Backoff backoff_{250ms, 30s};
  std::string last_problem_;
  Timer phase_timer_;
  int unanswered_pings_ = 0;

  Timer status_timer_;
  Time status_sent_at_;
  TokenBucket urgent_budget_{500, 1000};  // Far below Discovery's limit, whatever the game does.
  std::vector<wire::Exit> unsent_exits_;
  size_t exits_in_hello_ = 0;

  Task announced_;
  Task gone_;
};

}  // namespace fleet::discovery
