#pragma once

#include <atomic>

#include "agent/credential_process.h"
#include "agent/handover.h"
#include "agent/locked_server/locked_server.h"
#include "agent/membership.h"
#include "agent/playfab_file.h"
#include "artifacts/upload_worker.h"
#include "evidence/keeper.h"
#include "game/game.h"
#include "game/hooks.h"
#include "game/player_counter.h"
#include "game/port_watch.h"
#include "game/probe.h"
#include "game/sidecar_game.h"
#include "game/usage_meter.h"
#include "grpc/server.h"
#include "rcon/poll.h"
#include "recycle/recycler.h"
#include "sdk_gamelift/endpoint.h"
#include "sdk_http/threaded_server.h"

namespace fleet::agent {

// What the agent's parts count, beside the server's own status.
struct Metrics {
  std::atomic<bool> linked = false;
  std::atomic<uint64_t> link_connections = 0;
  std::atomic<uint64_t> sdk_requests = 0;
  std::atomic<uint64_t> dropped_output_bytes = 0;
  std::atomic<uint64_t> spool_bytes = 0;
  std::array<std::atomic<uint64_t>, wire::kExitReasons.size()> exits{};
};

// Joins the adapters to the core: their events go in, and its effects come out here. It decides nothing itself.
class Agent {
 public:
  static constexpr Millis kWelcomeWait = 2s;
  // How long an exit waits for Discovery to store the last matches' reports, when it is hurried and when it is not.
  static constexpr Millis kHurriedReportWait = 2s;
  static constexpr Millis kReportWait = 10min;
  static constexpr Millis kFinishersReportWait = 7 * 24h;
  // And for a log or a core that Discovery fails to take. A server's next start, or its node's drain, waits meanwhile.
  static constexpr Millis kEvidencePatience = 8s;
  static constexpr Millis kFinishersEvidencePatience = 2min;
  static constexpr sdk_http::ThreadedServer::Limits kStatusLimits{.connections = 32, .timeout = 10s};

  Agent(io::Loop& loop, Settings settings);
  ~Agent();

  Result<> start();
  void signalled(int signal);
  int exit_status() const { return exit_status_; }

 private:
  Result<> open_spool();
  void join_fleet();
  void heed_node();
  void hand_over();
  void boot();
  Result<> open_status();  // agent_status.cpp
  // agent_ports.cpp
  static size_t connections_allowed();
  void keep_neighbours_off(net::Listener& listener);
  Result<> open_endpoint();
  Result<> open_grpc(uint16_t port);
  Result<> open_gamelift(uint16_t port, bool has_tls);
  Result<> open_second_port(const config::Config& config);
  bool may_run_without_endpoint(const Error& why);
  bool game_has_port();
  Result<> check_console_owner();
  // agent_profiles.cpp
  Result<> receive_next_game();
  wire::Meta introduce_gamelift(bool has_tls);
  Result<wire::Meta> introduce_playfab();
  // agent_evidence.cpp
  void gather_evidence(discovery::Link::Host& link);
  // agent_exit.cpp
  void finish();
  void spool_what_was_left();
  void upload_the_rest();
  void stop_finishing();
  Millis time_for_reports();
  void leave();
  void await_reports(Time deadline);

  // agent_sidecar.cpp
  void watch_sidecar_game();
  void hear_of_exit(const wire::GameExited& exit);
  void begin_pods_end();
  void stop_loop();
  Result<> open_hook();

  void carry_out(const session::Effect& effect);
  void status_changed(bool urgent);
  void game_ended(const wire::Exit& exit);
  void game_stopped();
  void prepare();
  void launch();

  void watch_game();

  game::Game::Events game_events();
  void collect_artifacts(const config::Recycle& wipe, const std::function<void(const Result<>&)>& done);
  void restart_poll();

  wire::Reply configure(const Json& agent_config);
  void run_command(const std::string& command, const discovery::Link::Respond& respond);
  wire::Reply delete_artifact(const std::string& id);

  io::Loop& loop_;
  const Settings settings_;
  config::Config config_ = settings_.config;  // With the fleet's laid over it.
  Metrics metrics_;
  const size_t max_connections_ = connections_allowed();
  sdk::Watchers watchers_{max_connections_ / 2};  // Only from inside a step of the core.
  LockedServer server_;
  std::optional<Handover> handover_;  // For a deployment's server under a node.
  std::optional<Membership> fleet_;
  process::ProcessTree processes_{loop_};
  game::Game game_{loop_, processes_, settings_.config, metrics_.dropped_output_bytes, game_events()};
  std::optional<game::SidecarGame> sidecar_game_;  // A sidecar uses this instead of game_.
  game::PortOwner game_port_{processes_, settings_.game_port().value_or(0), game::Transport::either};
  game::PortOwner console_port_{processes_, settings_.console_port().value_or(0),
                                config_.console.uses_udp() ? game::Transport::udp : game::Transport::tcp};
  game::PortWatch port_watch_;
  game::Probe probe_;
  std::optional<game::PlayerCounter> player_counter_;
  game::Hooks hooks_;
  std::optional<rcon::Client> console_;
  std::optional<rcon::Poll> poll_;
  recycle::Recycler recycler_{loop_, settings_.flags.copy_image};
  CredentialProcess credential_process_{loop_, processes_};
  std::optional<artifacts::UploadWorker> upload_worker_;
  // These two are there if Discovery is.
  std::optional<game::UsageMeter> usage_meter_;
  std::optional<evidence::Keeper> keeper_;
  std::unique_ptr<sdk_http::ThreadedServer> endpoint_;
  // One of these two has the second port, as the profile of the latest game asks.
  std::unique_ptr<grpc::Server> grpc_;
  std::unique_ptr<sdk_gamelift::Endpoint> gamelift_;
  enum class SecondPort : uint8_t {
    unopened,
    grpc,
    gamelift,
    gamelift_without_tls
  } second_port_ = SecondPort::unopened;
  PlayFabFile playfab_file_;
  std::unique_ptr<sdk_http::ThreadedServer> status_server_;
  std::unique_ptr<sdk_http::ThreadedServer> hook_;

  log::OncePerMinute strangers_;
  process::Command command_;
  Timer welcome_wait_{loop_};
  Timer finishing_{loop_};
  std::optional<Time> pod_deadline_;
  Time nodes_deadline_ = kNever;  // As its file has it.
  bool game_running_ = false;
  bool has_unspooled_files_ = false;
  bool is_stopping_finisher_ = false;
  bool awaits_reports_ = false;
  std::optional<int> game_status_;  // With 128 + N for a signal.
  std::string stop_signal_;
  int exit_status_ = 0;
};

}  // namespace fleet::agent
