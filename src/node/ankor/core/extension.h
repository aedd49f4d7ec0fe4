#pragma once

#include "node/ankor/core/game_run.h"
#include "node/ankor/core/images.h"
#include "node/ankor/core/install.h"
#include "node/core/node_link.h"

namespace fleet::node::ankor {

// What Ankor's protocol asks of a node beyond its slots: the runs of its own game, the install, the images and the
// list of demos. It does no I/O.
class Extension final : public LinkExtension {
 public:
  static constexpr size_t kDemosInHello = 50;

  struct Host {
    std::function<void(const LogEntry&)> note;
    // A record with a new key. Empty if the node has no game of its own.
    std::function<std::optional<RunRecord>()> new_run = [] { return std::nullopt; };
    Images::Start images;
    Json machine_description;
    std::string binary_hash;
    std::function<void(const std::string& slot, const std::string& file, const Respond&)> delete_demo;
    std::function<void(const wire::LaunchId&)> exited = [](const wire::LaunchId&) {};
  };

  // Adopts the runs that the link's slots hold.
  Extension(Scheduler& scheduler, NodeLink& link, JobRunner& job_runner, Journal& journal, Host host, uint64_t seed);

  const Install& install() const { return install_; }
  const Images& images() const { return images_; }
  GameRun* game(const wire::LaunchId& id);

  void report_demo(const Json& frame);  // A demo, demo_progress or demo_removed.
  void report_backlog(const Json& backlog);

 private:
  void start(const Task& ready_for_hello) override;
  void stop() override;
  Json hello_fields(const wire::NodeHello& identity) const override;
  Json status_fields() const override;
  std::optional<Maintenance> maintenance() const override;
  int64_t unsent() const override;
  void answer(const Json& frame, const Respond& respond) override;
  void notice(const Json& frame) override;
  Result<RunRecord> prepare_run(const wire::GameLaunch& launch) override;
  Result<> admit_run() const override { return install_.admit_launch(); }
  void run_launched(const SlotOccupant& occupant) override;
  bool has_run(const wire::LaunchId& id) const override { return games_.contains(id); }
  void exited(const wire::LaunchExit& exit) override;
  void config_changed() override { consider_update(); }

  Result<> may_begin_maintenance() const;
  Result<> may_update_install() const;
  void consider_update();
  void upkeep_changed();
  Json newest_demos() const;
  void relay(const Json& frame);

  // extension_requests.cpp
  void ask_game(const Json& frame, const Respond& respond);
  void delete_demo(const Json& frame, const Respond& respond) const;
  wire::Reply update_install(const Json& frame);
  wire::Reply switch_image(const Json& frame);

  NodeLink& link_;
  Host host_;
  const GameRun::Context game_context_;
  std::map<wire::LaunchId, GameRun> games_;
  Install install_;
  Images images_;
  Timer update_check_{game_context_.scheduler};
  wire::ByName<Json> demos_;  // By slot and name.
  Json backlog_{{"servers", Json::array()}, {"server_count", 0}, {"event_count", 0}, {"reason", nullptr}};
};

}  // namespace fleet::node::ankor
