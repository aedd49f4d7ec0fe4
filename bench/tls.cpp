// A crowd of agents that dial over TLS, all at once.

#include <netinet/in.h>
#include <sys/socket.h>
#include <ctime>
#include <list>
#include <thread>

#include "secure.h"
#include "swarm.h"

namespace fleet::bench {

namespace {

constexpr int64_t kCrowd = 10'000;
constexpr int64_t kSteadyOfCrowd = 100;

// Both ends, on every core, with nothing else to do.
double bare_handshake_rate(const Certificate& certificate) {
  constexpr int kEach = 2000;
  const unsigned pairs = std::thread::hardware_concurrency();
  return pairs * kEach * 1000 / milliseconds_of([&] {
           std::vector<std::jthread> threads;
           for (unsigned pair = 0; pair < pairs; ++pair) {
             const auto listener = std::make_shared<io::Fd>(socket(AF_INET, SOCK_STREAM, 0));
             sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
             socklen_t size = sizeof address;
             auto* generic = reinterpret_cast<sockaddr*>(&address);
             if (bind(listener->get(), generic, size) != 0 || listen(listener->get(), 8) != 0 ||
                 getsockname(listener->get(), generic, &size) != 0) {
               give_up("cannot listen");
             }
             threads.emplace_back([&, listener] {
               for (int count = 0; count < kEach; ++count) {
                 shake_hands(certificate.server, io::Fd(accept(listener->get(), nullptr, nullptr)).get(), SSL_accept);
               }
             });
             threads.emplace_back([&, port = cat(ntohs(address.sin_port))] {
               io::Fd last;  // Open until the server has sent its tickets.
               for (int count = 0; count < kEach; ++count) {
                 io::Fd next = connect_to(port);
                 if (!shake_hands(certificate.client, next.get(), SSL_connect)) give_up("a bare handshake failed");
                 last = std::move(next);
               }
               std::this_thread::sleep_for(5ms);
             });
           }
         });
}

// On a new connection, as a load balancer's is.
double time_health_check(const Certificate& certificate, const std::string& port) {
  return milliseconds_of([&] { SecureHttp(certificate, {port}).insist(Http::request("GET", "/health")); });
}

struct Recovery {
  int64_t connected = 0;
  double seconds = 0;
  double slowest_check = 0;
  double slowest_call = 0;  // On a backend's kept connection.
};

Recovery await_crowd(const Certificate& certificate, const std::string& port, Audit& audit) {
  const auto start = Clock::now();
  SecureHttp backend(certificate, {port});
  await_health([&](const std::string& request) { return backend.insist(request); });
  Recovery recovery;
  const auto call = [&](const std::string& request) {
    const auto asked = Clock::now();
    Json answer = backend.insist(request);
    recovery.slowest_call = std::max(recovery.slowest_call, milliseconds_since(asked));
    return answer;
  };
  std::jthread balancer([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(50ms)) {
      recovery.slowest_check = std::max(recovery.slowest_check, time_health_check(certificate, port));
    }
  });
  while (recovery.connected < kCrowd && Clock::now() < start + 60s) {
    recovery.connected = call(Http::request("GET", "/health"))["agent"]["connections"].integer();
    audit.allocate(call);
    std::this_thread::sleep_for(50ms);
  }
  recovery.seconds = milliseconds_since(start) / 1000;
  balancer.request_stop();
  balancer.join();
  return recovery;
}

}  // namespace

void measure_tls() {
  using enum Target::Kind;
  const Certificate certificate;
  const double bare_rate = bare_handshake_rate(certificate);
  const std::string port = free_port();
  const Words command = joined(discovery_command(port), certificate.flags());
  std::optional<Child> discovery(std::in_place, command);
  const auto check = [&] { return time_health_check(certificate, port); };
  check();
  const double quiet = median({check(), check(), check()});
  const double empty_kib = discovery->rss_kib();

  const net::TlsContext tls = *net::client_tls(certificate.cert);
  Swarm steady({port}, tls, Swarm::kSteady);
  steady.grow_to(kSteadyOfCrowd);
  std::list<Swarm> crowd;
  for (const char* name : {"one", "other"}) {
    crowd.emplace_back(Words{port}, tls, name).grow_to((kCrowd - kSteadyOfCrowd) / 2);
  }
  Audit audit(Swarm::kSteady);
  if (await_crowd(certificate, port, audit).connected < kCrowd) give_up("the agents did not all connect");
  std::this_thread::sleep_for(2s);
  report({"Discovery's memory for each of 10,000 agents over TLS",
          "KB",
          (discovery->rss_kib() - empty_kib) * 1.024 / kCrowd,
          empty_kib * 1.024,
          "with none, in all",
          {at_most, 35}});

  const std::clock_t ours_before = std::clock();
  discovery.emplace(command);
  const Recovery recovery = await_crowd(certificate, port, audit);
  report({cat(recovery.connected, " of them are back ", static_cast<int>(recovery.seconds), " s after kill -9, at"),
          "/s",
          static_cast<double>(recovery.connected) / recovery.seconds,
          bare_rate,
          "bare handshakes",
          {ratio_at_least, 0.7}});
  report({"Discovery's processor time for each", "ms", discovery->cpu_seconds() * 1000 / kCrowd,
          static_cast<double>(std::clock() - ours_before) / CLOCKS_PER_SEC * 1000 / kCrowd, "the agents' own"});
  report({"The slowest /health meanwhile, on a new connection",
          "ms",
          recovery.slowest_check,
          quiet,
          "in quiet",
          {at_most, 100}});
  report({"The slowest allocation or /health, on a kept one",
          "ms",
          recovery.slowest_call,
          quiet,
          "a new one in quiet",
          {at_most, 100}});
  SecureHttp backend(certificate, {port});
  audit.check([&](const std::string& request) { return backend.insist(request); }, {steady.testimony()});
}

}  // namespace fleet::bench
