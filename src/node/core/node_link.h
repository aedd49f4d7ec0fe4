#pragma once

#include "discovery/dialler.h"
#include "node/core/slots.h"

namespace fleet::node {

// A node as its controller sees it: the slots, behind Ankor's agent socket. It has no socket or clock of its own.
class NodeLink {
 public:
  static constexpr discovery::Dialler::Policy kPolicy{.first_wait = 1s,
                                                      .least_wait = 1s,
                                                      .ping_period = 30s,
                                                      .goodbye_timeout = 5s,
                                                      .names_unknown_requests = false,
                                                      .role = "node",
                                                      .member = "node",
                                                      .protocol = wire::kNodeProtocolVersion,
                                                      .meanwhile = "the games run on"};

  struct Host {
    wire::NodeHello identity;  // The parts that never change.
    Layout layout;
    discovery::Dialler::Dial dial;
    std::function<void(const Note&)> note;
    // For the fields that Ankor requires.
    Json description;
    Json controller;
    std::string binary_hash;

    std::function<void(const Json& frame)> lease = [](const Json&) {};
    Task welcomed = [] {};
    std::function<void(const wire::LaunchExit&)> exited = [](const wire::LaunchExit&) {};
    Task slots_changed = [] {};
  };

  NodeLink(Scheduler& scheduler, Machine& machine, State earlier, Host host, uint64_t seed);

  discovery::Dialler& dialler() { return dialler_; }
  const Slots& slots() const { return slots_; }
  void report_status();  // If the machine's has changed.

 private:
  using Respond = discovery::Dialler::Respond;

  Json hello();
  Json describe_config() const;
  Json describe_install() const;
  void welcome();
  void report_exits();
  void report_slot(size_t slot);
  void answer(const Json& frame, const Respond& respond);
  void start_server(const Json& frame, const Respond& respond);
  void stop_server(const Json& frame, const Respond& respond);
  void keep_builds(const Json& frame, const Respond& respond);

  Machine& machine_;
  Host host_;
  discovery::Dialler dialler_;
  Slots slots_;
  // What the controller has heard.
  wire::NodeStatus reported_;
  std::set<size_t> unreported_slots_;
  std::set<wire::LaunchId> exits_in_hello_;
};

}  // namespace fleet::node
