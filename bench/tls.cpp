// A crowd of agents that dial over TLS, all at once.

#include <netinet/in.h>
#include <openssl/ssl.h>
#include <sys/socket.h>
#include <thread>

#include "swarm.h"

namespace fleet::bench {

namespace {

constexpr int64_t kCrowd = 10'000;

using Context = std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)>;
using Session = std::unique_ptr<SSL, void (*)(SSL*)>;

struct Certificate {
  std::string cert = scratch() / "cert.pem";
  std::string key = scratch() / "key.pem";
  Context client{SSL_CTX_new(TLS_client_method()), SSL_CTX_free};
  Context server{SSL_CTX_new(TLS_server_method()), SSL_CTX_free};

  Certificate() {
    const Child maker({"sh", "-c",
                       "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=bench "
                       "-addext subjectAltName=IP:127.0.0.1 -out \"$0\" -keyout \"$1\" && echo made",
                       cert, key});
    Lines(maker.output()).until("made");
    SSL_CTX_set_verify(client.get(), SSL_VERIFY_PEER, nullptr);
    SSL_CTX_load_verify_file(client.get(), cert.c_str());
    SSL_CTX_use_certificate_chain_file(server.get(), cert.c_str());
    SSL_CTX_use_PrivateKey_file(server.get(), key.c_str(), SSL_FILETYPE_PEM);
  }
};

Session shake_hands(const Context& context, int socket, int (*side)(SSL*)) {
  Session session(SSL_new(context.get()), SSL_free);
  SSL_set_fd(session.get(), socket);
  if (side(session.get()) != 1) give_up("a TLS handshake failed");
  return session;
}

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
                 getsockname(listener->get(), generic, &size) != 0)
               give_up("cannot listen");
             threads.emplace_back([&, listener] {
               for (int count = 0; count < kEach; ++count)
                 shake_hands(certificate.server, io::Fd(accept(listener->get(), nullptr, nullptr)).get(), SSL_accept);
             });
             threads.emplace_back([&, port = cat(ntohs(address.sin_port))] {
               io::Fd last;  // Open until the server has sent its tickets.
               for (int count = 0; count < kEach; ++count) {
                 io::Fd next = connect_to(port);
                 shake_hands(certificate.client, next.get(), SSL_connect);
                 last = std::move(next);
               }
               std::this_thread::sleep_for(5ms);
             });
           }
         });
}

// On a new connection, as a load balancer's check is. Every answer here is one JSON object.
Json ask(const Certificate& certificate, const std::string& port, const std::string& request) {
  const io::Fd socket = connect_to(port);
  const Session session = shake_hands(certificate.client, socket.get(), SSL_connect);
  SSL_write(session.get(), request.data(), static_cast<int>(request.size()));
  std::string answer(16 << 10, ' ');
  if (SSL_read(session.get(), answer.data(), static_cast<int>(answer.size())) <= 0) give_up("Discovery did not answer");
  return *Json::parse(answer.substr(answer.find("\r\n\r\n")));
}

struct Recovery {
  double seconds = 0;
  double slowest_answer = 0;
};

Recovery await_crowd(const Certificate& certificate, const std::string& port) {
  connect_to(port);
  Recovery recovery;
  const auto start = Clock::now();
  for (int64_t connected = 0; connected < kCrowd; std::this_thread::sleep_for(50ms)) {
    if (milliseconds_since(start) > 120'000) give_up("the agents did not all connect");
    const Json allocation{{"idempotencyKey", cat(Clock::now().time_since_epoch().count())},
                          {"claims", {{"sessions", 1}}}};
    const double to_allocate = milliseconds_of(
        [&] { ask(certificate, port, Http::request("POST", "/v1/apps/dev/allocations", allocation.dump())); });
    const double to_check = milliseconds_of(
        [&] { connected = ask(certificate, port, Http::request("GET", "/health"))["agent"]["connections"].integer(); });
    recovery = {milliseconds_since(start) / 1000, std::max({recovery.slowest_answer, to_allocate, to_check})};
  }
  return recovery;
}

}  // namespace

void measure_tls() {
  using enum Target::Kind;
  const Certificate certificate;
  const double bare_rate = bare_handshake_rate(certificate);
  const std::string port = free_port();
  Words command = discovery_command(port);
  command.insert(command.end(), {"--tls-cert", certificate.cert, "--tls-key", certificate.key});
  std::optional<Child> discovery(std::in_place, command);
  const auto check = [&] { return milliseconds_of([&] { ask(certificate, port, Http::request("GET", "/health")); }); };
  check();
  const double quiet = median({check(), check(), check()});
  const double empty_kib = discovery->rss_kib();

  Swarm swarm(port, *net::client_tls(certificate.cert));
  swarm.grow_to(kCrowd);
  await_crowd(certificate, port);
  std::this_thread::sleep_for(2s);
  report({"Discovery's memory for each of 10,000 agents over TLS",
          "KB",
          (discovery->rss_kib() - empty_kib) * 1.024 / kCrowd,
          empty_kib * 1.024,
          "with none, in all",
          {at_most, 35}});

  discovery.emplace(command);
  const Recovery recovery = await_crowd(certificate, port);
  report({"They are back after kill -9, at",
          "/s",
          kCrowd / recovery.seconds,
          bare_rate,
          "bare handshakes",
          {ratio_at_least, 0.7}});
  report({"The slowest /health or allocation meanwhile",
          "ms",
          recovery.slowest_answer,
          quiet,
          "in quiet",
          {at_most, 100}});
}

}  // namespace fleet::bench
