#pragma once

#include "node/core/link_extension.h"
#include "node/core/outbox.h"
#include "node/core/slots.h"

namespace fleet::node {

// A node as its controller sees it: the slots, behind Ankor's agent socket. It has no socket or clock of its own.
class NodeLink {
 public:
  static constexpr auto kRequests = std::to_array<std::string_view>(
      {"start_server", "stop_server", "set_config", "reserve_slot", "console_command", "get_server_status",
       "start_match", "restore_round", "update_cs2", "update_cs2_image", "update_agent", "delete_demo", "keep_builds",
       "find_image", "set_deadline"});
  static constexpr discovery::Dialler::Policy kPolicy{.first_wait = 1s,
                                                      .least_wait = 1s,
                                                      .ping_period = 30s,
                                                      .bad_token_wait = 60s,
                                                      .goodbye_timeout = 5s,
                                                      .dials_per_minute = 10,
                                                      .known_requests = kRequests,
                                                      .role = "node",
                                                      .member = "node",
                                                      .protocol = wire::kNodeProtocolVersion,
                                                      .meanwhile = "the games run on"};
  static constexpr Millis kExtensionTimeout = 5s;  // The longest that the first hello waits for the extension.
  static constexpr Millis kReceiptGap = 1500ms;    // Between the pings that confirm exit reports.

  using Respond = discovery::Dialler::Respond;

  struct Host {
    wire::NodeHello identity;  // The parts that never change.
    Config config;
    Supply supply;
    discovery::Dialler::Dial dial;
    std::function<void(const LogEntry&)> note;
    Sha256 sha256 = [](std::string_view) { return std::string(); };

    std::function<void(const Json& frame)> notice = [](const Json&) {};  // A frame that wants no reply.
    std::function<void(const wire::LaunchExit&)> exited = [](const wire::LaunchExit&) {};
    Task welcomed = [] {};
    Task gave_up = [] {};
    Task changed = [] {};  // The slots, the config or the extension's status.
  };

  NodeLink(Scheduler& scheduler, Machine& machine, State earlier, Host host, uint64_t seed);

  void start(LinkExtension& extension);  // Before the scheduler runs.
  void stop(const std::string& signal, Task gone);

  discovery::Dialler& dialler() { return dialler_; }
  Outbox& outbox() { return outbox_; }
  Slots& slots() { return slots_; }
  const Slots& slots() const { return slots_; }
  wire::NodeStatus status();

  void await_notice() { reclaimed_at_.reset(); }  // Its agents may have one from before it started.
  void take_notice(Time reclaimed_at);            // From its cloud. kNever if that has none, or no longer.
  void tick();                                    // Every wire::kTickPeriod.
  void report_status();                           // To the controller, if it has changed.
  void announce_change();                         // To the controller, and to the host.

 private:
  Json hello();
  void welcome(const Json& frame);
  void notice(const Json& frame);
  void slot_changed(const std::string& slot);
  void exited(const wire::LaunchExit& exit);
  void report_exit(const wire::LaunchExit& exit);
  void ask_for_receipt();
  void take_deadline(Time deadline);

  // node_requests.cpp
  Result<> check_available(const wire::StartRequest& start_request);
  void answer(const Json& frame, const Respond& respond);
  void start_server(const Json& frame, const Respond& respond);
  void stop_server(const Json& frame, const Respond& respond);
  void set_config(const Json& frame, const Respond& respond);
  wire::Reply reserve_slot(const Json& frame);
  wire::Reply keep_builds(const Json& frame);
  void find_image(const Json& frame, const Respond& respond);
  wire::Reply set_deadline(const Json& frame);

  Scheduler& scheduler_;
  Machine& machine_;
  Host host_;
  discovery::Dialler dialler_;
  Outbox outbox_;
  Slots slots_;
  LinkExtension* extension_ = nullptr;
  Timer first_dial_{scheduler_};
  Time drain_deadline_ = kNever;  // The controller's.
  std::optional<Time> reclaimed_at_ = kNever;

  // What the controller has been sent.
  Json reported_status_;
  wire::ByName<Json> reported_slots_;
  std::set<wire::LaunchId> exits_in_hello_;
  bool sends_receipts_ = false;  // Discovery does, once an exit is stored.
  std::set<wire::LaunchId> unreceipted_exits_;
  Time receipt_asked_at_;
  Timer receipt_{scheduler_};
};

}  // namespace fleet::node
