// The SDK over gRPC.
//
// Without a peer, the baseline is the agent's own REST. The view's bytes are made once and kept, so a GetGameServer is
// only HTTP/2 framing and its socket.

#include <fstream>
#include <thread>

#include "grpc_client.h"

namespace fleet::bench {

namespace {

// The agent as a game that has moved from Agones runs it, or else the peer.
struct Sidecar {
  explicit Sidecar(const std::string& peer = "") : child(command(peer, port)), client(port) { client.watch_and_ping(); }

  static Words command(const std::string& peer, const std::string& port) {
    if (!peer.empty()) return {peer, "--local", "--http-port", free_port(), "--grpc-port", port};
    const std::string config = scratch() / "agones.json";
    std::ofstream(config)
        << R"({"integration": {"profile": "agones"}, "counters": [{"name": "rooms", "capacity": 10, "count": 1}],
      "lists": [{"name": "players", "capacity": 100, "values": ["test0", "test1", "test2"]}]})";
    return {program("fleet-agent"), "--config", config, "--port", "7777", "--sdk-port", "0", "--grpc-port", port};
  }

  double mib() const { return child.rss_kib() / 1024; }

  const std::string port = free_port();
  Child child;
  Grpc client;
};

double idle_with_streams(const std::string& peer) {
  const Sidecar sidecar(peer);
  std::this_thread::sleep_for(500ms);
  return sidecar.mib();
}

double view_rate(const std::string& peer, size_t in_flight) {
  Sidecar sidecar(peer);
  const auto for_a_while = [](Millis duration) {
    return [end = Clock::now() + duration](size_t) { return Clock::now() < end; };
  };
  sidecar.client.get_views(in_flight, for_a_while(100ms));
  return sidecar.client.get_views(in_flight, for_a_while(500ms));
}

}  // namespace

void measure_grpc(const std::string& peer) {
  using enum Target::Kind;
  // With no peer, the agent's own REST is the baseline, and the rates have no target.
  const auto rest = [](const std::function<double(const Child&, const std::string&)>& measure) {
    const std::string port = free_port();
    return measure(Child({program("fleet-agent"), "--sdk-port", port, "--grpc-port", "0"}), port);
  };
  const std::string baseline_is = peer.empty() ? "over REST" : "the peer";
  for (const std::string& path : {program("fleet-agent"), peer}) drop_from_page_cache(path);

  const auto [ours, theirs] = median_round(
      3, [] { return idle_with_streams(""); },
      [&] {
        return !peer.empty()
                   ? idle_with_streams(peer)
                   : rest([](const Child& child, const std::string& port) { return idle_mib(child, port, true); });
      });
  report({"RSS, idle with a gRPC watcher and health stream", "MiB", ours, theirs, baseline_is, {at_most, 4.4}});

  for (const auto& goal : {std::pair<size_t, double>{1, 2.5}, {16, 4}}) {
    const size_t in_flight = goal.first;
    const auto rest_rate = [&](const Child&, const std::string& port) {
      return rate_of(port, in_flight, 500ms, [] { return Http::request("GET", "/gameserver"); });
    };
    const auto [rate, baseline] = median_round(
        7, [&] { return view_rate("", in_flight); },
        [&] { return peer.empty() ? rest(rest_rate) : view_rate(peer, in_flight); });
    report({cat("GetGameServer, ", in_flight, " in flight"), "/s", rate, baseline, baseline_is,
            peer.empty() ? Target() : Target{ratio_at_least, goal.second}});
  }

  Sidecar sidecar;
  sidecar.client.get_views(16, [](size_t answers) { return answers < 10'000; });
  const double early = sidecar.mib();
  sidecar.client.get_views(16, [](size_t answers) { return answers < 1'000'000; });
  report({"RSS after a million gRPC calls", "MiB", sidecar.mib(), early, "after 10,000", {ratio_at_most, 1.02}});
}

}  // namespace fleet::bench
