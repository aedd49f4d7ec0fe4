// What one sidecar costs, and how quickly it answers.
//
// Rates are the median of 7 rounds of 500 ms, on kept connections. Watch latency runs from the request's first byte to
// the watcher's line, and each of 5 rounds has 3,000 writes to one watcher, or 500 to many. Read those rows beside the
// bare round trip, whose p99 alone can be past their targets on an unsteady machine.

#include <list>
#include <thread>

#include "tools.h"

namespace fleet::bench {

namespace {

using enum Target::Kind;
using Measure = std::function<double(const Words& command, const std::string& port)>;

constexpr auto kBare = "bare httplib";
constexpr auto kCounter = "/v1beta1/counters/rooms";  // The one that Agones's local server has.

// The same measurement of the agent, the baseline and any peer, in turns so that all see the same machine.
void compare(Row row, const std::string& peer, int rounds, const Measure& measure) {
  std::array<std::vector<double>, 3> samples;
  for (int round = 0; round < rounds; ++round) {
    for (size_t who = 0; who < (peer.empty() ? 2 : 3); ++who) {
      const std::string port = free_port();
      const std::array<Words, 3> commands = {{{program("fleet-agent"), "--sdk-port", port, "--grpc-port", "0"},
                                              {program("bench-baseline"), "serve", port},
                                              {peer, "--local", "--http-port", port, "--grpc-port", free_port()}}};
      samples[who].push_back(measure(commands[who], port));
    }
  }
  row.value = median(samples[0]);
  row.baseline = median(samples[1]);
  row.baseline_is = kBare;
  if (!peer.empty()) row.peer = median(samples[2]);
  report(row);
}

void measure_footprint(const std::string& peer) {
  for (const std::string& path : {program("fleet-agent"), program("bench-baseline"), peer}) drop_from_page_cache(path);
  compare({.what = "Binary", .unit = "MB", .target = {at_most, 7}}, peer, 1,
          [](const Words& command, const std::string&) {
            return static_cast<double>(std::filesystem::file_size(command[0])) / 1e6;
          });
  compare({.what = "RSS, idle with a watcher", .unit = "MiB", .target = {at_most, 4.7}}, peer, 3,
          [](const Words& command, const std::string& port) {
            return idle_mib(Child(command), port, command[1] != "serve");
          });
  compare({.what = "Start to first answer", .unit = "ms", .target = {at_most, 5}}, peer, 31,
          [](const Words& command, const std::string& port) {
            const auto start = Clock::now();
            const Child child(command);
            Http(port).call(Http::request("GET", "/gameserver"));
            return milliseconds_since(start);
          });
}

void measure_linked() {
  const std::string discovery_port = free_port();
  const std::string port = free_port();
  const std::string bare_port = free_port();
  const Child discovery(discovery_command(discovery_port));
  Http(discovery_port).call(Http::request("GET", "/health"));
  Words command = member_command(discovery_port, port);
  command.insert(command.end(), {"--", program("bench-baseline"), "game"});
  const Child agent(command);
  const Child bare({program("bench-baseline"), "serve", bare_port});
  report({"RSS, linked and wrapping a game",
          "MiB",
          idle_mib(agent, port, true),
          idle_mib(bare, bare_port, false),
          kBare,
          {at_most, 6}});

  constexpr int kSeconds = 30;
  Http watcher(port);
  watcher.watch();
  const std::pair before{agent.wake_ups(), bare.wake_ups()};
  std::this_thread::sleep_for(Seconds(kSeconds));
  report({"Idle wake-ups, linked",
          "/s",
          (agent.wake_ups() - before.first) / kSeconds,
          (bare.wake_ups() - before.second) / kSeconds,
          kBare,
          {at_most, 1}});
}

// All that the agent uses in a match, beside another that has none. Each wraps a game of that many threads.
void measure_match(int threads) {
  const std::string discovery_port = free_port();
  const std::string port = free_port();
  const Child discovery(discovery_command(discovery_port));
  Http backend(discovery_port);
  const auto wrapping_a_game = [&](const std::string& sdk_port) {
    const std::string game_port = free_port();
    Words command = member_command(discovery_port, sdk_port);
    command.back() = game_port;
    command.insert(command.end(), {"--", program("bench-baseline"), "threads", cat(threads), game_port});
    return command;
  };
  const Child agent(wrapping_a_game(port));
  Http(port).call(Http::request("POST", "/ready"));
  const Json body{{"idempotencyKey", "a match"}, {"claims", {{"sessions", 1}}}, {"waitMs", 10'000}};
  if (backend.call(Http::request("POST", "/v1/apps/dev/allocations", body.dump())).find("allocationId") ==
      std::string::npos) {
    give_up("the server got no match");
  }
  const Child idle(wrapping_a_game(free_port()));
  std::this_thread::sleep_for(2s);

  constexpr int kSeconds = 30;
  const std::pair before{agent.cpu_seconds(), idle.cpu_seconds()};
  std::this_thread::sleep_for(Seconds(kSeconds));
  report({cat("CPU in a match, with a game of ", threads, " threads"),
          "% of a core",
          (agent.cpu_seconds() - before.first) * 100 / kSeconds,
          (idle.cpu_seconds() - before.second) * 100 / kSeconds,
          "with no match",
          {at_most, 0.1}});
}

// `other_authorities` is a file of certificates that the agent trusts besides Discovery's.
void measure_linked_by_tls(const std::string& what, const std::string& other_authorities) {
  const std::string discovery_port = free_port();
  const std::string port = free_port();
  const std::string bare_port = free_port();
  const std::string folder = scratch();
  Lines(Child({"sh", "-c",
               cat("cd ", folder,
                   " && openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key -out cert",
                   " && cat ", other_authorities, " cert > bundle && echo")})
            .output())
      .until("\n");
  Words command = discovery_command(discovery_port);
  command.insert(command.end(), {"--tls-cert", folder + "/cert", "--tls-key", folder + "/key"});
  const Child discovery(command);
  const Http listening(discovery_port);
  const Child agent({program("fleet-agent"), "--discovery", "https://localhost:" + discovery_port, "--ca-file",
                     folder + "/bundle", "--sdk-port", port, "--", program("bench-baseline"), "game"});
  const Child bare({program("bench-baseline"), "serve", bare_port});
  if (milliseconds_of([&] { Http{port}; }) > 1900) give_up("the agent started without its link");
  report({what, "MiB", idle_mib(agent, port, true), idle_mib(bare, bare_port, false), kBare, {at_most, 6}});
}

void measure_rates(const std::string& peer) {
  const std::array<std::pair<std::string, std::function<std::string()>>, 3> requests = {{
      {"GET /gameserver", [] { return Http::request("GET", "/gameserver"); }},
      {"POST /health", [] { return Http::request("POST", "/health", "{}"); }},
      {"Counter PATCH",
       [count = 0]() mutable { return Http::request("PATCH", kCounter, Json{{"count", cat(++count % 7)}}.dump()); }},
  }};
  for (const auto& request : requests) {
    for (const size_t connections : {1, 16}) {
      compare({.what = cat(request.first, ", ", connections, connections == 1 ? " connection" : " connections"),
               .unit = "/s",
               .target = {ratio_at_least, 0.8}},
              peer, 7, [&](const Words& command, const std::string& port) {
                const Child child(command);
                return rate_of(port, connections, 500ms, request.second);
              });
    }
  }
}

double bare_round_trip_p99() {
  const std::string port = free_port();
  const Child bare({program("bench-baseline"), "serve", port});
  Http client(port);
  std::vector<double> samples(3000);
  for (double& sample : samples) sample = milliseconds_of([&] { client.call(Http::request("POST", "/health", "{}")); });
  return quantile(samples, 0.99);
}

// Until the last watcher has it.
double write_to_watch_p99(size_t count) {
  const std::string port = free_port();
  const Child agent({program("fleet-agent"), "--sdk-port", port});
  std::list<Http> watchers;
  while (watchers.size() < count) watchers.emplace_back(port).watch();
  Http writer(port);
  std::vector<double> samples(count == 1 ? 3000 : 500);
  for (double& sample : samples) {
    sample = milliseconds_of([&] {
      writer.send(Http::request("PATCH", kCounter, R"({"countDiff": 1})"));
      for (Http& watcher : watchers) watcher.await_line("result");
    });
    writer.receive();
  }
  return quantile(samples, 0.99);
}

double allocation_to_watch_p99() {
  const auto [discovery_port, port] = std::array{free_port(), free_port()};
  const Child discovery(discovery_command(discovery_port));
  Http backend(discovery_port);
  const Child agent(member_command(discovery_port, port));
  Http game(port);
  Http watcher(port);
  watcher.watch();
  game.call(Http::request("POST", "/ready"));
  std::vector<double> samples;
  while (samples.size() < 1000) {
    while (backend.call(Http::request("GET", "/v1/apps/dev/fleet-state")).find(R"("ready":1)") == std::string::npos) {
      std::this_thread::yield();
    }
    std::this_thread::sleep_for(2ms);  // From rest, as a real one comes.
    const Json body{{"idempotencyKey", cat(samples.size())}, {"claims", {{"sessions", 1}}}};
    samples.push_back(milliseconds_of([&] {
      backend.send(Http::request("POST", "/v1/apps/dev/allocations", body.dump()));
      watcher.await_line("Allocated");
    }));
    game.call(Http::request("POST",
                            cat("/v1/sessions/", (*Json::parse(backend.receive()))["allocationId"].text(), "/ended")));
  }
  return quantile(samples, 0.99);
}

}  // namespace

void measure_sidecar(const std::string& peer) {
  measure_footprint(peer);
  measure_linked();
  for (const int threads : {8, 200}) measure_match(threads);
  measure_linked_by_tls("RSS, linked by TLS with one CA", "/dev/null");
  measure_linked_by_tls("RSS, linked by TLS with the system's CAs", "/etc/ssl/certs/ca-certificates.crt");
  measure_rates(peer);
  const auto [line, round_trip] = median_round(5, [] { return write_to_watch_p99(1); }, bare_round_trip_p99);
  report({"A write to its watch line, p99", "ms", line, round_trip, "bare round trip", {at_most, 0.4}});
  const auto [many, few] =
      median_round(5, [] { return write_to_watch_p99(256); }, [] { return write_to_watch_p99(16); });
  report({"The same to the last of 256 watchers", "ms", many, few, "16 watchers", {ratio_at_most, 16}});
  const auto [allocation, bare] = median_round(5, allocation_to_watch_p99, bare_round_trip_p99);
  report({"Allocation call to the watch line, p99", "ms", allocation, bare, "bare round trip", {at_most, 3}});
}

}  // namespace fleet::bench
