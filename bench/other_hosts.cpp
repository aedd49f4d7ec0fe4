// GameLift's and PlayFab's SDKs, and Agones's allocator over gRPC.

#include <fstream>
#include <thread>

#include "grpc_client.h"
#include "io/loop.h"
#include "net/websocket.h"

#include <boost/asio/ssl/context.hpp>

namespace fleet::bench {

namespace {

// Discovery, and an agent with no game, for which the benchmark speaks.
struct LinkedAgent {
  explicit LinkedAgent(const std::string& profile)
      : discovery(joined(discovery_command(discovery_port), {"--grpc-listen", "127.0.0.1:" + allocator_port})),
        backend(discovery_port),
        agent(joined(member_command(discovery_port, sdk_port),
                     {"--grpc-port", second_port, "--config", config_for(profile)})),
        game(sdk_port) {}

  static std::string config_for(const std::string& profile) {
    const std::string path = scratch() / (profile + ".json");
    std::ofstream(path) << Json{{"integration", {{"profile", profile}}}, {"health", {{"check", "process"}}}}.dump();
    return path;
  }

  void await_rest() {
    while (backend.call(Http::request("GET", "/v1/apps/dev/fleet-state")).find(R"("ready":1)") == std::string::npos) {
      std::this_thread::yield();
    }
    std::this_thread::sleep_for(2ms);
  }

  const std::string discovery_port = free_port();
  const std::string allocator_port = free_port();
  const std::string sdk_port = free_port();
  const std::string second_port = free_port();
  const Child discovery;
  Http backend;
  const Child agent;
  Http game;
};

// A game that is ready, over TLS as the C++ SDK is.
class GameLiftGame {
 public:
  explicit GameLiftGame(const std::string& port) {
    connect_to(port);
    const auto trusting = std::make_shared<boost::asio::ssl::context>(boost::asio::ssl::context::tlsv12_client);
    const Url url = *parse_url(cat("https://127.0.0.1:", port, "/?Authorization=local"));
    net::dial_websocket(loop_, {.url = url, .tls = trusting, .max_message_bytes = 1 << 20, .timeout = 5s},
                        [&](Dialled dialled) {
                          if (!dialled.socket) give_up("cannot dial GameLift's socket: " + dialled.problem);
                          socket_ = std::move(dialled.socket);
                          loop_.stop();
                        });
    loop_.run();
    socket_->start(
        {.message =
             [this](std::string_view text) {
               heard_ = text;
               loop_.stop();
             },
         .pulse = [](bool) {},
         .closed = [](uint16_t, const std::string& why) { give_up("GameLift's socket has closed: " + why); }});
    call("ActivateServerProcess");
    call("HeartbeatServerProcess", {{"HealthStatus", true}});
  }

  const std::string& await_message() {
    loop_.run();
    return heard_;
  }

  void call(std::string_view action, const Json& fields = {}) {
    socket_->send(Json{{"Action", action}, {"RequestId", cat(++calls_)}}.merge(fields).dump());
    if ((*Json::parse(await_message()))["StatusCode"] != 200) give_up("a GameLift call failed: " + heard_);
  }

 private:
  io::Loop loop_;
  std::unique_ptr<MessageSocket> socket_;
  std::string heard_;
  int calls_ = 0;
};

double mib_at_rest(const Child& agent) {
  std::this_thread::sleep_for(500ms);
  return agent.rss_kib() / 1024;
}

double idle_as_gamelift() {
  const LinkedAgent fleet("gamelift");
  const GameLiftGame game(fleet.second_port);
  return mib_at_rest(fleet.agent);
}

double idle_as_playfab() {
  const LinkedAgent fleet("playfab");
  fleet.game.send(Http::request("PATCH", "/v1/sessionHosts/a", R"({"CurrentGameState": "StandingBy"})"));
  return mib_at_rest(fleet.agent);
}

double idle_as_pingcore() {
  const LinkedAgent fleet("pingcore");
  return idle_mib(fleet.agent, fleet.sdk_port, true);
}

// From the backend's call until `hear` returns. `load` then lets the call be answered.
double time_to_hear(LinkedAgent& fleet, const std::function<void()>& hear, const std::function<void()>& load) {
  std::vector<double> samples;
  while (samples.size() < 300) {
    fleet.await_rest();
    const Json body{{"idempotencyKey", cat(samples.size())}, {"claims", {{"sessions", 1}}}};
    samples.push_back(milliseconds_of([&] {
      fleet.backend.send(Http::request("POST", "/v1/apps/dev/allocations", body.dump()));
      hear();
    }));
    load();
    const std::string id = (*Json::parse(fleet.backend.receive()))["allocationId"].text();
    fleet.game.call(Http::request("POST", cat("/v1/sessions/", id, "/ended")));
  }
  return median(samples);
}

double time_to_gamelift() {
  LinkedAgent fleet("gamelift");
  GameLiftGame game(fleet.second_port);
  std::string push;
  return time_to_hear(
      fleet, [&] { push = game.await_message(); },
      [&] { game.call("ActivateGameSession", {{"GameSessionId", (*Json::parse(push))["GameSessionId"]}}); });
}

double time_to_watcher() {
  LinkedAgent fleet("pingcore");
  Http watcher(fleet.sdk_port);
  watcher.watch();
  fleet.game.call(Http::request("POST", "/ready"));
  return time_to_hear(fleet, [&] { watcher.await_line("Allocated"); }, [] {});
}

double time_to_allocate(bool by_grpc) {
  LinkedAgent fleet("agones");
  Grpc allocator(fleet.allocator_port);
  const std::string by_rest = Http::request("POST", "/gameserverallocation", "{}");
  std::vector<double> samples(300);
  for (double& sample : samples) {
    fleet.game.call(Http::request("POST", "/ready"));
    fleet.await_rest();
    sample = milliseconds_of([&] { by_grpc ? allocator.allocate() : void(fleet.backend.call(by_rest)); });
  }
  return median(samples);
}

}  // namespace

void measure_other_hosts() {
  using enum Target::Kind;
  drop_from_page_cache(program("fleet-agent"));
  for (const auto& [profile, idle] : {std::pair{"gamelift", &idle_as_gamelift}, {"playfab", &idle_as_playfab}}) {
    const auto [mib, usual] = median_round(3, idle, idle_as_pingcore);
    report({cat("RSS, linked and idle in the ", profile, " profile"), "MiB", mib, usual, "pingcore", {at_most, 6.5}});
  }
  const auto [pushed, watched] = median_round(7, time_to_gamelift, time_to_watcher);
  report({"Allocation call to a GameLift game, median", "ms", pushed, watched, "to a watcher", {ratio_at_most, 1}});
  const auto [grpc, rest] =
      median_round(7, [] { return time_to_allocate(true); }, [] { return time_to_allocate(false); });
  report({"Agones's allocation over gRPC, median", "ms", grpc, rest, "over REST", {ratio_at_most, 1}});
}

}  // namespace fleet::bench
