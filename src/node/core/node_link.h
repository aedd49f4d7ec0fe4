#pragma once

#include "node/core/game_run.h"
#include "node/core/images.h"
#include "node/core/install.h"
#include "node/core/outbox.h"

namespace fleet::node {

// A node as its controller sees it: the slots, their games and its upkeep, behind Ankor's agent socket. It has no
// socket or clock of its own.
class NodeLink {
 public:
  static constexpr auto kRequests = std::to_array<std::string_view>(
      {"start_server", "stop_server", "set_config", "reserve_slot", "console_command", "get_server_status",
       "start_match", "restore_round", "update_cs2", "update_cs2_image", "update_agent", "delete_demo", "keep_builds"});
  static constexpr discovery::Dialler::Policy kPolicy{.first_wait = 1s,
                                                      .least_wait = 1s,
                                                      .ping_period = 30s,
                                                      .goodbye_timeout = 5s,
                                                      .dials_per_minute = 10,
                                                      .known_requests = kRequests,
                                                      .role = "node",
                                                      .member = "node",
                                                      .protocol = wire::kNodeProtocolVersion,
                                                      .meanwhile = "the games run on"};
  static constexpr Millis kVersionTimeout = 5s;  // For which the first hello waits to say which build is installed.
  static constexpr Millis kReceiptGap = 1500ms;  // Between the pings that show that exits have been read.
  static constexpr size_t kDemosInHello = 50;

  using Respond = discovery::Dialler::Respond;

  struct Host {
    wire::NodeHello identity;  // The parts that never change.
    Config config;
    PortRange spare_ports;
    discovery::Dialler::Dial dial;
    std::function<void(const LogEntry&)> note;
    Sha256 sha256 = [](std::string_view) { return std::string(); };
    std::function<std::optional<Run>()> new_run = [] {
      return std::nullopt;
    };  // With a key of its own, if the node has a game.
    Images::Start images;
    // For the fields that Ankor requires.
    Json description;
    std::string binary_hash;

    std::function<void(const Json& frame)> lease = [](const Json&) {};
    std::function<void(const std::string& slot, const std::string& file, const Respond&)> delete_demo;
    std::function<void(const wire::LaunchExit&)> exited = [](const wire::LaunchExit&) {};
    Task welcomed = [] {};
    Task gave_up = [] {};
    Task changed = [] {};  // The slots, the config or the upkeep.
  };

  NodeLink(Scheduler& scheduler, Machine& machine, JobRunner& job_runner, Journal& journal, State earlier, Host host,
           uint64_t seed);

  void start();
  void stop(const std::string& signal, Task gone);

  discovery::Dialler& dialler() { return dialler_; }
  Outbox& outbox() { return outbox_; }
  const Slots& slots() const { return slots_; }
  const Install& install() const { return install_; }
  const Images& images() const { return images_; }
  GameRun* game(const wire::LaunchId& id);
  wire::NodeStatus status();

  void report_status();                 // If it has changed.
  void report_demo(const Json& frame);  // A demo, demo_progress or demo_removed.
  void report_backlog(const Json& backlog);

 private:
  Json hello();
  Json describe_upkeep() const;
  Json newest_demos() const;
  void welcome();
  void slot_changed(const std::string& slot);
  void upkeep_changed();
  void exited(const wire::LaunchExit& exit);
  void report_exit(const wire::LaunchExit& exit);
  void ask_for_receipt();
  void relay(const Json& frame);

  // node_requests.cpp
  std::string_view maintenance() const;
  Result<> admit(const wire::StartRequest& start_request);
  Result<> may_begin_maintenance() const;
  Result<> may_update_install() const;
  void answer(const Json& frame, const Respond& respond);
  void start_server(const Json& frame, const Respond& respond);
  void stop_server(const Json& frame, const Respond& respond);
  void set_config(const Json& frame, const Respond& respond);
  void ask_game(const Json& frame, const Respond& respond);
  void delete_demo(const Json& frame, const Respond& respond) const;
  wire::Reply reserve_slot(const Json& frame);
  wire::Reply update_install(const Json& frame);
  wire::Reply switch_image(const Json& frame);
  wire::Reply keep_builds(const Json& frame);

  Scheduler& scheduler_;
  Machine& machine_;
  Host host_;
  discovery::Dialler dialler_;
  Outbox outbox_;
  Slots slots_;
  const GameRun::Context game_context_;
  std::map<wire::LaunchId, GameRun> games_;
  Install install_;
  Images images_;
  Timer first_dial_;
  Timer review_;

  wire::ByName<Json> demos_;  // By slot and name.
  Json backlog_;
  // What the controller has been sent.
  Json reported_status_;
  wire::ByName<Json> reported_slots_;
  std::set<wire::LaunchId> exits_in_hello_;
  std::set<wire::LaunchId> unreceipted_exits_;
  Time receipt_asked_at_;
  Timer receipt_;
};

}  // namespace fleet::node
