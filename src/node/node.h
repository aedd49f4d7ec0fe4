#pragma once

#include "discovery/resource_feed.h"
#include "node/agents.h"
#include "node/builds/builds.h"
#include "node/core/node_link.h"
#include "node/logs.h"
#include "process/resource_meter.h"

namespace fleet::node {

// Joins the adapters to the core, for which it is the machine. It decides nothing itself.
class Node final : private Machine {
 public:
  Node(io::Loop& loop, const Settings& settings, State earlier);

  static std::string state_path(const Settings& settings) { return settings.state_dir + "/state.json"; }

  void stop(const std::string& signal, Task gone) { link_.dialler().say_goodbye(signal, std::move(gone)); }
  std::string metrics();

 private:
  wire::NodeStatus status() override;
  bool is_free(uint16_t port) override;
  Result<> save(const State& state) override { return io::replace_file(state_path(settings_), to_json(state).dump()); }
  void fetch(const wire::Build& build, std::function<void(const Result<>&)> done) override;
  void keep_only(const std::set<std::string>& builds) override { builds_.keep_only(builds); }
  Result<ProcessId> start(const Tenant& tenant, const wire::Order& order) override;
  void watch(const Tenant& tenant, std::function<void(const Ending&)> ended) override {
    agents_.watch(tenant, std::move(ended));
  }
  void ask_to_leave(const Tenant& tenant) override { folder_of(settings_.state_dir, tenant).ask_to_leave(); }
  void terminate(const Tenant& tenant, bool by_force) override;

  NodeLink::Host host();
  void dial(std::function<void(Dialled)> done);
  void slots_changed();
  void report_downloads();

  io::Loop& loop_;
  const Settings& settings_;
  Bin bin_;
  Builds builds_;
  Agents agents_;
  NodeLink link_;
  Logs logs_;
  discovery::ResourceFeed resources_;
  process::ResourceMeter meter_;
  Timer tick_;
  Timer download_tick_;
  Timer tidying_;
  std::array<uint64_t, wire::kLaunchEnds.size()> exits_{};
  uint64_t starts_ = 0;
};

}  // namespace fleet::node
