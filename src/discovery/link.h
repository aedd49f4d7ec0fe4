#pragma once

#include <map>

#include "base/token_bucket.h"
#include "discovery/dialler.h"
#include "discovery/match_feed.h"
#include "session/server.h"

namespace fleet::discovery {

// The agent's end of the agent socket: what it reports, and how it answers. It has no socket or clock of its own, so
// the simulation and the benchmarks run this same code.
class Link {
 public:
  static constexpr Dialler::Policy kPolicy{.first_wait = 250ms,
                                           .least_wait = 0ms,
                                           .ping_period = 15s,
                                           .bad_token_wait = 60s,
                                           .goodbye_timeout = 2s,
                                           .role = "agent",
                                           .member = "server",
                                           .protocol = wire::kProtocolVersion,
                                           .meanwhile = "the game runs on"};
  static constexpr Millis kCasualStatusGap = 100ms;

  using Respond = Dialler::Respond;

  // What the link needs of the agent around it. Only the first three are required.
  struct Host {
    session::Access access;
    Dialler::Dial dial;
    std::function<void(const LogEntry&)> note;
    std::function<wire::Reply(const Json& agent_config)> configure;
    std::function<void(const std::string& command, Respond)> run_command;
    std::function<wire::Reply(const std::string& id)> delete_artifact;
    std::function<void(const wire::GameExited&)> game_exited;
    std::function<void(const Json& frame)> lease = [](const Json&) {};
    std::function<std::vector<std::string>()> last_lines = [] { return std::vector<std::string>(); };
    // Before they are reported. Discovery may not take their logs and cores.
    std::function<void(const std::vector<session::MatchEvent>& news, bool takes_evidence)> follow_matches;
    Task decided;  // After a request has had its effect, and before the work of answering it.
    Task welcomed;
    Task lost;
    Task gave_up;
    Json description;  // hello's `host`.
    std::string_view peer = kPolicy.peer;
    bool has_launch_token = false;
    ReportFile* report_file = nullptr;
    std::function<void(bool in_use)> note_use;  // Before anybody is told of it.
  };

  Link(Scheduler& scheduler, Host host, uint64_t seed);

  Dialler& dialler() { return dialler_; }
  void start() { dialler_.start(); }
  bool online() const { return dialler_.online(); }
  bool has_given_up() const { return has_given_up_; }

  void status_changed(bool urgent);
  void take_match_news();  // Now, and not with the next status.
  void report_exit(const wire::Exit& exit);
  void report_file(const AllocationId& match, const wire::MatchFile& file);

  bool save_reports();  // False if some are only in memory.
  // Calls back once Discovery has kept all that we had to tell of matches, or after `timeout`.
  void await_reports_kept(Millis timeout, Task done);

  void announce_drain(Task announced);                     // Calls back once Discovery has read the status, or is away.
  void say_goodbye(const std::string& signal, Task gone);  // The last call.

 private:
  Json hello();
  void welcome(const Json& frame);
  void answer(const Json& frame, const Respond& respond);
  void send_status();
  void send_exit(int64_t number, const wire::Exit& exit);
  void take_notice(const Json& frame);
  void queue_reports(const std::vector<session::MatchEvent>& news);
  void queue_report(const wire::MatchReport& report);
  void check_reports_kept();

  Scheduler& scheduler_;
  Host host_;
  Dialler dialler_;

  Timer status_timer_{scheduler_};
  Time status_sent_at_;
  TokenBucket urgent_budget_{500, 1000};  // Far below Discovery's limit, whatever the game does.
  // By number, until Discovery has read them: a link may be dead for a while before that shows.
  std::map<int64_t, wire::Exit> unread_exits_;
  int64_t last_exit_ = 0;
  int64_t last_exit_in_hello_ = 0;

  MatchFeed matches_{host_.report_file};
  std::optional<bool> wants_matches_;  // As the last welcome said.
  bool takes_evidence_ = true;         // Likewise.
  bool has_given_up_ = false;
  bool is_dropping_ = false;
  Timer reports_timeout_{scheduler_};
  Task reports_kept_;
};

}  // namespace fleet::discovery
