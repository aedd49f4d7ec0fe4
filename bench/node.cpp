// What it costs to have a node start the servers.

#include <unistd.h>
#include <thread>

#include "net/sha256.h"
#include "operator.h"
#include "tools.h"

namespace fleet::bench {

namespace {

constexpr int kManyServers = 64;

double from_zero(Operator& fleet) {
  Json match;
  const double taken = milliseconds_of([&] {
    match = fleet.call("POST", "/v1/apps/dev/allocations",
                       {{"idempotencyKey", cat(Clock::now().time_since_epoch().count())},
                        {"claims", {{"sessions", 1}}},
                        {"waitMs", 30'000}});
  });
  fleet.call("POST", cat("/v1/apps/dev/servers/", match["serverId"].text(), "/recycle"));
  fleet.await_none();
  return taken;
}

double game_by_hand() {
  const std::string port = free_port();
  const auto start = Clock::now();
  const Child game({program("example-game"), port});
  Lines(game.output()).until("listening on");
  return milliseconds_since(start);
}

double agents_by_hand(Operator& fleet, const std::string& url, const std::string& config) {
  constexpr auto kLoop = R"(for n in $(seq $3); do
    "$0" --discovery "$1" --config "$4" --server-id "by-hand-$$-$n" --sdk-port 0 --port $((31000 + n)) -- "$2" >/dev/null &
  done; wait)";
  double taken = 0;
  {
    const auto start = Clock::now();
    const Child loop(
        {"sh", "-c", kLoop, program("fleet-agent"), url, program("example-game"), cat(kManyServers), config});
    fleet.await_ready(kManyServers);
    taken = milliseconds_since(start);
  }
  fleet.await_ready(0);
  return taken;
}

Json agent_config() {
  return {{"counters", Json::array().push({{"name", "sessions"}, {"capacity", 1}})},
          {"integration", {{"requireReady", true}}}};
}

void deploy(Operator& fleet) {
  const std::string archive = scratch() / "build.tar.gz";
  Lines(Child({"sh", "-c", R"sh(tar -czf "$0" -C "$(dirname "$1")" example-game && echo packed)sh", archive,
               program("example-game")})
            .output())
      .until("packed");
  fleet.call("PUT", kDeploymentPath,
             {{"name", "bench"},
              {"version", "1"},
              {"build", {{"url", "file://" + archive}, {"sha256", *net::sha256_of_file(archive)}}},
              {"command", Json::array().push("./example-game")},
              {"config", agent_config()},
              {"scale", {{"ready", 0}, {"max", kManyServers}, {"downAfterSeconds", 0}}}});
  fleet.await_none();
}

// Against a second fleet, whose node is not root and so gives its servers no users.
void measure_isolation(Operator& apart) {
  constexpr uid_t kNobody = 65'534;
  const std::filesystem::path home = scratch() / "nobody";
  std::filesystem::create_directory(home);
  for (const char* name : {"fleet-node", "fleet-agent", "fleet-fetch"}) std::filesystem::copy(program(name), home);
  if (chown(home.c_str(), kNobody, kNobody) != 0) give_up("the node's benchmark changes user, and so must run as root");

  const std::string port = free_port();
  const Child discovery(discovery_command(port));
  Operator together(port);
  const Child node({"setpriv", cat("--reuid=", kNobody), cat("--regid=", kNobody), "--clear-groups",
                    home / "fleet-node", "--discovery", "http://127.0.0.1:" + port, "--state-dir", home / "node",
                    "--slots", cat(kManyServers), "--ports", "29000-29999"});
  together.await("/v1/apps/dev/nodes", [](const Json& answer) { return !answer["nodes"].items().empty(); });
  deploy(together);

  const auto [with_users, without] =
      median_round(21, [&] { return from_zero(apart); }, [&] { return from_zero(together); });
  report({"The same, with a user for each server",
          "ms",
          with_users,
          without,
          "a node that is not root",
          {Target::Kind::at_most_more, 20}});
}

}  // namespace

void measure_node() {
  const std::string port = free_port();
  const std::string url = "http://127.0.0.1:" + port;
  const Child discovery(discovery_command(port));
  Operator fleet(port);
  const Child node({program("fleet-node"), "--discovery", url, "--state-dir", scratch() / "node", "--slots",
                    cat(kManyServers), "--ports", "30000-30999"});
  fleet.await("/v1/apps/dev/nodes", [](const Json& answer) { return !answer["nodes"].items().empty(); });
  const double empty_kib = node.rss_kib();

  const std::string config_path = scratch() / "agent.json";
  if (!io::replace_file(config_path, agent_config().dump())) give_up("cannot write " + config_path);
  deploy(fleet);

  const auto [cold, alone] = median_round(21, [&] { return from_zero(fleet); }, game_by_hand);
  report({"From no server to an allocation's answer",
          "ms",
          cold,
          alone,
          "the game alone",
          {Target::Kind::at_most_more, 100}});

  measure_isolation(fleet);

  double full_kib = 0;
  const auto scale_up = [&] {
    const double taken = milliseconds_of([&] {
      fleet.keep(kManyServers);
      fleet.await_ready(kManyServers);
    });
    std::this_thread::sleep_for(3s);
    full_kib = std::max(full_kib, node.rss_kib());
    fleet.keep(0);
    fleet.await_none();
    return taken;
  };
  const auto [by_node, by_hand] = median_round(5, scale_up, [&] { return agents_by_hand(fleet, url, config_path); });
  report({"64 servers ready on one node", "ms", by_node, by_hand, "a shell loop", {Target::Kind::ratio_at_most, 2}});
  report(
      {"The node's RSS with them", "MiB", full_kib / 1024, empty_kib / 1024, "with none", {Target::Kind::at_most, 10}});
}

}  // namespace fleet::bench
