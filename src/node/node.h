#pragma once

#include "discovery/resource_feed.h"
#include "node/ankor/runtime.h"
#include "node/builds/image_tools.h"
#include "node/builds/sweeper.h"
#include "node/credential.h"
#include "node/logs.h"
#include "node/saved_state.h"
#include "node/state_folder.h"
#include "process/resource_meter.h"

namespace fleet::node {

// Joins the adapters to the core, for which it is the machine. It decides nothing itself.
class Node final : private Machine {
 public:
  // Why its loop has stopped, if not for a signal.
  struct StopReason {
    std::string programs_to_try;
    bool has_passed_trial = false;
    bool has_lost_files = false;
  };

  Node(io::Loop& loop, const Settings& settings, StateFolder& state_folder, const SavedState& saved);

  Result<> start();
  void stop(const std::string& signal);
  const StopReason& stop_reason() const { return stop_reason_; }
  Result<> health();
  std::string metrics();

 private:
  wire::NodeStatus status() override;
  bool is_free(uint16_t port) override;
  Result<> save(const State& state) override { return save_state(settings_, state); }
  Result<> save(const Config& config) override { return save_config(settings_, config); }
  void fetch(const wire::Build& build, std::function<void(const Result<>&)> done) override;
  void find_image(const std::string& name, const ImageTools::Found& done) override {
    image_tools_.find_digest(name, done);
  }
  void keep_only(const std::set<std::string>& builds) override;
  void prepare_files(const SlotOccupant& occupant, const wire::ServerTemplate& server_template,
                     std::function<void(const Result<>&)> done) override;
  Result<ProcessId> start(const SlotOccupant& occupant, const wire::StartRequest& start_request) override;
  void watch(const SlotOccupant& occupant, std::function<void(const AgentExit&)> ended) override;
  Result<StartedFinisher> start_finisher(const Finisher& finisher) override;
  void finished(const SlotOccupant& launch) override;
  AgentSigns signs_of(const SlotOccupant& occupant) override;
  void ask_to_leave(const SlotOccupant& occupant) override;
  void tell_deadline(const SlotOccupant& occupant, Time deadline) override;
  void terminate(const SlotOccupant& occupant, bool by_force) override;

  NodeLink::Host link_host(const SavedState& saved);
  Result<net::TlsContext> tls_for(const Url& url);
  void dial(std::function<void(Dialled)> done);
  void welcomed();
  void tick();
  Result<> check_own_files() const;
  void follow_secrets();
  void mend_state_folder();
  void replace_servers_without_files();
  void leave(StopReason why);
  void follow_changes();
  void report_downloads();
  void make_room_for_build(const std::string& hash, int64_t bytes, Builds::Done done);
  std::string game_folder_of(const wire::ServerTemplate& server_template) const;
  bool uses_overlay(const SlotOccupant& occupant);
  void kill_all_of_its_users(const SlotOccupant& occupant) const;

  io::Loop& loop_;
  const Settings& settings_;
  StateFolder& state_folder_;
  const Time started_at_ = loop_.now();
  net::TlsContext tls_;  // Once anything has needed it.
  Credential credential_{loop_, settings_};
  Trash trash_{settings_.state_dir + "/discarded"};
  Builds builds_{loop_, trash_, settings_.state_dir + "/builds", std::bind_front(&Node::make_room_for_build, this)};
  ImageTools image_tools_;
  Time next_overlay_trial_;  // kNever once one has worked.
  Agents agents_{loop_};
  NodeLink link_;
  Sweeper sweeper_{loop_, trash_, link_.slots(), builds_, settings_.state_dir};
  Logs logs_;
  ankor::Runtime ankor_;
  discovery::ResourceFeed resources_{link_.dialler()};
  process::ResourceMeter meter_ = settings_.make_meter();
  std::optional<SpotWatch> spot_watch_;
  std::string dialled_token_;
  Time secrets_changed_at_;
  Result<> mended_;  // How the last mending of the state folder went.
  bool is_stopping_ = false;
  StopReason stop_reason_;
  Timer tick_{loop_};
  Timer download_tick_{loop_};
  Timer following_{loop_};
  Timer trial_{loop_};
  std::array<uint64_t, wire::kLaunchEnds.size()> exits_{};
  uint64_t starts_ = 0;
};

}  // namespace fleet::node
