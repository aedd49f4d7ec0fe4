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
    constexpr auto kMake =
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=bench -addext "
        "subjectAltName=IP:127.0.0.1 -out \"$0\" -keyout \"$1\" && echo made";
    const Child maker({"sh", "-c", kMake, cert, key});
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
  if (side(session.get()) != 1) session.reset();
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

// It dials again until it is let in, as a real caller would.
class Caller {
 public:
  Caller(const Certificate& certificate, const std::string& port) {
    while (!session_) {
      socket_ = connect_to(port);
      session_ = shake_hands(certificate.client, socket_.get(), SSL_connect);
    }
  }

  // Nothing if it has been hung up on. Every answer here is one JSON object, in one record.
  Result<Json> ask(const std::string& request) {
    SSL_write(session_.get(), request.data(), static_cast<int>(request.size()));
    std::string answer(16 << 10, ' ');
    if (SSL_read(session_.get(), answer.data(), static_cast<int>(answer.size())) <= 0) return Error{"no answer"};
    return Json::parse(answer.substr(answer.find("\r\n\r\n")));
  }

 private:
  io::Fd socket_;
  Session session_{nullptr, SSL_free};
};

// On a new connection, as a load balancer's is.
double time_health_check(const Certificate& certificate, const std::string& port) {
  return milliseconds_of([&] {
    while (!Caller(certificate, port).ask(Http::request("GET", "/health"))) continue;
  });
}

struct Recovery {
  int64_t connected = 0;
  double seconds = 0;
  double slowest_check = 0;
  double slowest_call = 0;  // On a backend's kept connection.
};

Recovery await_crowd(const Certificate& certificate, const std::string& port) {
  std::optional<Caller> backend(std::in_place, certificate, port);
  Recovery recovery;
  const auto start = Clock::now();
  const auto call = [&](const std::string& request) {
    const auto asked = Clock::now();
    Result<Json> answer = backend->ask(request);
    while (!answer) answer = backend.emplace(certificate, port).ask(request);
    recovery.slowest_call = std::max(recovery.slowest_call, milliseconds_since(asked));
    return *answer;
  };
  std::jthread balancer([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(50ms)) {
      recovery.slowest_check = std::max(recovery.slowest_check, time_health_check(certificate, port));
    }
  });
  while (recovery.connected < kCrowd && Clock::now() < start + 60s) {
    recovery.connected = call(Http::request("GET", "/health"))["agent"]["connections"].integer();
    const Json allocation{{"idempotencyKey", cat(Clock::now().time_since_epoch().count())},
                          {"claims", {{"sessions", 1}}}};
    call(Http::request("POST", "/v1/apps/dev/allocations", allocation.dump()));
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
  Words command = discovery_command(port);
  command.insert(command.end(), {"--tls-cert", certificate.cert, "--tls-key", certificate.key});
  std::optional<Child> discovery(std::in_place, command);
  const auto check = [&] { return time_health_check(certificate, port); };
  check();
  const double quiet = median({check(), check(), check()});
  const double empty_kib = discovery->rss_kib();

  Swarm swarm(port, *net::client_tls(certificate.cert));
  swarm.grow_to(kCrowd);
  if (await_crowd(certificate, port).connected < kCrowd) give_up("the agents did not all connect");
  std::this_thread::sleep_for(2s);
  report({"Discovery's memory for each of 10,000 agents over TLS",
          "KB",
          (discovery->rss_kib() - empty_kib) * 1.024 / kCrowd,
          empty_kib * 1.024,
          "with none, in all",
          {at_most, 35}});

  discovery.emplace(command);
  const Recovery recovery = await_crowd(certificate, port);
  report({cat(recovery.connected, " of them are back within 60 s of kill -9, at"),
          "/s",
          static_cast<double>(recovery.connected) / recovery.seconds,
          bare_rate,
          "bare handshakes",
          {ratio_at_least, 0.7}});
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
}

}  // namespace fleet::bench
