// 50,000 agents on three instances, with Redis and TLS, matches and players, through the loss of an instance.

#include <sched.h>
#include <csignal>
#include <iostream>
#include <list>
#include <thread>

#include "io/process.h"
#include "secure.h"
#include "swarm.h"

namespace fleet::bench {

namespace {

constexpr int64_t kWholeFleet = 50'000;
// Each has its own limit of open files, and dials an address of its own: connect() crawls once one has 14,000 sockets.
constexpr int64_t kSwarmProcesses = 4;
// Of each. With no limit, its one thread takes longer over 12,500 greetings than an agent waits for the answer.
constexpr size_t kDialsUnderWay = 100;
// A second, in turn: what two cores can carry, more than they can, and none, so that the audit is not starved.
constexpr std::array<size_t, 3> kCountChanges = {1000, 5000, 0};
constexpr int kBackends = 10;
constexpr Millis kBackendsPeriod =
    100ms;  // So 100 matches a second, which is a fleet whose matches last eight minutes.
constexpr Millis kReplacementDelay = 10s;
constexpr size_t kOpenFilesNeeded = 20'000;

struct Member {
  Member(const Certificate& certificate, const Redis& redis)
      : command(joined({program("fleet-discovery"), "--listen", "0.0.0.0:" + port, "--store", redis.url,
                        "--redis-ca-file", certificate.cert, "--max-connections", "1024"},
                       certificate.flags())),
        process(std::in_place, command),
        http(certificate, {port}) {}

  std::string port = free_port();
  Words command;
  std::optional<Child> process;
  SecureHttp http;
};

double seconds_until_all_in(std::list<Member>& members, Clock::time_point since) {
  for (int64_t connected = 0; connected < kWholeFleet; std::this_thread::sleep_for(250ms)) {
    if (Clock::now() > since + 600s) give_up(cat("only ", connected, " agents have connected"));
    connected = 0;
    for (Member& member : members) {
      connected += member.http.insist(Http::request("GET", "/health"))["agent"]["connections"].integer();
    }
  }
  return milliseconds_since(since) / 1000;
}

struct Matches {
  std::vector<double> waits;
  double refused = 0;
  double seconds = 0;

  double rate() const { return (static_cast<double>(waits.size()) - refused) / seconds; }
};

// Each backend begins at an instance of its own, and goes to the next when that does not answer.
Matches make_matches_during(const Certificate& certificate, Words ports, Audit& audit, const Task& what_happens) {
  Matches matches;
  std::mutex mutex;
  const auto make = [&](const std::stop_token& stop, const Words& in_order) {
    SecureHttp http(certificate, in_order);
    http.insist(Http::request("GET", "/health"));
    for (auto asked = Clock::now(); !stop.stop_requested(); asked = Clock::now()) {
      const bool is_granted = audit.allocate([&](const std::string& request) { return http.insist(request); });
      {
        const std::scoped_lock lock(mutex);
        matches.waits.push_back(milliseconds_since(asked));
        matches.refused += is_granted ? 0 : 1;
      }
      std::this_thread::sleep_until(asked + kBackendsPeriod);
    }
  };
  {
    std::vector<std::jthread> backends;
    while (backends.size() < kBackends) {
      backends.emplace_back(make, ports);
      std::ranges::rotate(ports, ports.begin() + 1);
      std::this_thread::sleep_for(kBackendsPeriod / kBackends);
    }
    matches.seconds = milliseconds_of(what_happens) / 1000;
  }
  return matches;
}

// The instances listen on every address, so they get a network that has only loopback.
void move_into_own_network() {
  if (unshare(CLONE_NEWNET) != 0) give_up("50,000 agents need a network namespace, and so root");
  const Child ip({"sh", "-c", "ip link set lo up && echo up"});
  Lines(ip.output()).until("up");
}

}  // namespace

// The address, the CA, and the ports. Each SIGUSR1 takes the next rate of changes, and SIGUSR2 asks for the testimony.
void play_agents(const Words& arguments) {
  sigset_t orders;
  sigemptyset(&orders);
  sigaddset(&orders, SIGUSR1);
  sigaddset(&orders, SIGUSR2);
  pthread_sigmask(SIG_BLOCK, &orders, nullptr);
  Swarm swarm({arguments.begin() + 2, arguments.end()}, *net::client_tls(arguments.at(1)), "to-" + arguments.at(0),
              arguments.at(0));
  swarm.limit_dials_under_way(kDialsUnderWay);
  swarm.grow_to(kWholeFleet / kSwarmProcesses);
  size_t step = 0;
  for (int order = 0; sigwait(&orders, &order) == 0;) {
    if (order == SIGUSR1) swarm.churn(kCountChanges.at(step++) / kSwarmProcesses);
    if (order == SIGUSR2) std::cout << swarm.testimony().dump() << '\n' << std::flush;
  }
}

void measure_cluster() {
  using enum Target::Kind;
  if (io::open_file_limit() < kOpenFilesNeeded) give_up(cat("50,000 agents need ulimit -n ", kOpenFilesNeeded));
  move_into_own_network();
  const Certificate certificate;
  const Redis redis(
      {"--tls-cert-file", certificate.cert, "--tls-key-file", certificate.key, "--tls-auth-clients", "no"});
  std::list<Member> members;
  Words ports;
  while (members.size() < 3) ports.push_back(members.emplace_back(certificate, redis).port);
  for (Member& member : members) await_health([&](const std::string& request) { return member.http.insist(request); });
  const Child& survivor = *members.front().process;
  const double empty_mb = survivor.rss_kib() * 1.024 / 1000;

  std::list<Child> swarms;
  while (swarms.size() < kSwarmProcesses) {
    swarms.emplace_back(
        joined({program("fleet-bench"), "agents", cat("127.0.0.", swarms.size() + 1), certificate.cert}, ports));
  }
  const double first_seconds = seconds_until_all_in(members, Clock::now());
  Audit audit("", 30s);
  const auto take_next_rate_of_changes = [&] {
    for (const Child& swarm : swarms) swarm.signal(SIGUSR1);
  };
  const auto for_a_while = [](Millis time) { return [time] { std::this_thread::sleep_for(time); }; };
  std::this_thread::sleep_for(5s);
  const Matches idle = make_matches_during(certificate, ports, audit, for_a_while(15s));

  take_next_rate_of_changes();
  std::this_thread::sleep_for(55s);  // Every server has had its first player, which is more than a change of count.
  const std::array cpu_before = {survivor.cpu_seconds(), redis.server.cpu_seconds()};
  const Matches busy = make_matches_during(certificate, ports, audit, for_a_while(60s));
  report({"Matches on 50,000 agents, three instances, Redis and TLS", "/s", busy.rate(), 100, "asked for"});
  report({"An allocation's p99, with 1,000 changes of count a second", "ms", quantile(busy.waits, 0.99),
          quantile(idle.waits, 0.99), "with none"});
  report({"One instance's processor time", "% of a core", (survivor.cpu_seconds() - cpu_before[0]) * 100 / busy.seconds,
          (redis.server.cpu_seconds() - cpu_before[1]) * 100 / busy.seconds, "Redis's"});
  report({"One instance's RSS", "MB", survivor.rss_kib() * 1.024 / 1000, empty_mb, "with no agent"});
  report(
      {"Redis's RSS", "MB", redis.server.rss_kib() * 1.024 / 1000, survivor.rss_kib() * 1.024 / 1000, "an instance's"});

  double back_seconds = 0;
  const Matches troubled = make_matches_during(certificate, ports, audit, [&] {
    const auto killed = Clock::now();
    members.back().process.reset();
    std::this_thread::sleep_for(kReplacementDelay);
    members.back().process.emplace(members.back().command);
    back_seconds = seconds_until_all_in(members, killed);
  });
  report(
      {"All are back after kill -9 of one, replaced 10 s later", "s", back_seconds, first_seconds, "first connection"});
  report({"Matches meanwhile", "/s", troubled.rate(), busy.rate(), "before"});
  report({"An allocation's p99 meanwhile", "ms", quantile(troubled.waits, 0.99), quantile(busy.waits, 0.99), "before"});
  report({"The slowest meanwhile, with its retries",
          "ms",
          std::ranges::max(troubled.waits),
          std::ranges::max(busy.waits),
          "before",
          {at_most, 10'000}});
  report({"Allocations refused meanwhile",
          "",
          troubled.refused,
          static_cast<double>(troubled.waits.size()),
          "asked for",
          {at_most, 0}});

  take_next_rate_of_changes();
  const Matches pressed = make_matches_during(certificate, ports, audit, for_a_while(30s));
  report({"Matches, with 5,000 changes of count a second", "/s", pressed.rate(), busy.rate(), "with 1,000"});
  report(
      {"An allocation's p99 meanwhile", "ms", quantile(pressed.waits, 0.99), quantile(busy.waits, 0.99), "with 1,000"});

  take_next_rate_of_changes();
  std::this_thread::sleep_for(10s);
  std::vector<Json> testimonies;
  for (const Child& swarm : swarms) {
    swarm.signal(SIGUSR2);
    testimonies.push_back(*Json::parse(Lines(swarm.output()).until("\n")));
  }
  audit.check([&](const std::string& request) { return members.back().http.insist(request); }, testimonies);
}

}  // namespace fleet::bench
