#pragma once

#include "service/planner/node.h"

namespace fleet::nodes {

// All that a node has said on one socket. The store gets what the plan needs and what must last. The rest is told again
// with each hello, and so is kept only here.
class NodeReports {
 public:
  static constexpr size_t kMaxUnwrittenExits = 1024;
  static constexpr size_t kMaxListedDemos = 1000;
  static constexpr size_t kMaxPartBytes = 32 << 10;
  static constexpr size_t kMaxItemBytes = 4 << 10;  // Of a slot or a demo.

  // What the store has yet to hear, beside the record.
  struct Changes {
    std::vector<wire::LaunchExit> exits;
    std::map<wire::LaunchId, Json> runs;  // As GameRuns::add_write() takes them.
  };

  // `socket` has what only we know: the owner, the connection, and the address that it dialled from.
  NodeReports(const wire::NodeHello& hello, const Json& frame, planner::NodeRecord socket);

  Result<> take(const Json& frame);
  void take_config(const Json& config);
  void take_match(const wire::LaunchId& id, const Json& match);  // From a reply to get_server_status.
  void restate_runs();
  void set_silent_since(Time since);  // kNever while it answers.

  std::optional<Changes> take_changes();  // Nothing while the store is up to date.
  void put_back(Changes changes);
  std::vector<wire::LaunchId> take_new_matches() { return std::exchange(new_matches_, {}); }

  const planner::NodeRecord& record() const { return record_; }
  Json describe() const;  // In the protocol's words.

 private:
  struct Slot {
    wire::SlotStatus status;
    Json frame;
  };

  Result<> take_slot(const wire::SlotStatus& status, const Json& frame);
  void take_exit(const wire::LaunchExit& exit);
  void take_demo(const Json& demo);
  void take_relay(const Json& frame);
  void keep(const char* name, const Json& part);
  void note_run(const wire::LaunchId& id, const Json& fields);
  void restate(const wire::SlotStatus& slot);
  void count_slots();

  planner::NodeRecord record_;
  std::string own_address_;
  wire::ByName<Slot> slots_;
  wire::ByName<Json> demos_;
  Json parts_;
  Changes changes_;
  bool has_changes_ = true;
  std::vector<wire::LaunchId> new_matches_;  // Whose plugins have connected, and may have said things that were lost.
};

}  // namespace fleet::nodes
