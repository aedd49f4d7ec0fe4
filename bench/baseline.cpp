// What the agent is measured against, and the smallest game that can be measured.
//
//   bench-baseline serve PORT   a bare cpp-httplib server that answers constant bytes
//   bench-baseline game         prints the monotonic time as it starts, and again as SIGTERM ends it

#define CPPHTTPLIB_LISTEN_BACKLOG 1024
#define CPPHTTPLIB_KEEPALIVE_TIMEOUT_CHECK_INTERVAL_USECOND 999999
#define CPPHTTPLIB_THREAD_POOL_COUNT 18
#include <httplib.h>

#include <csignal>

namespace {

int serve(int port) {
  const std::string view = '"' + std::string(420, 'x') + '"';  // As long as the agent's.
  httplib::Server server;
  server.set_tcp_nodelay(true).set_keep_alive_max_count(SIZE_MAX).set_keep_alive_timeout(3600);
  server.Get("/gameserver", [&](const auto&, httplib::Response& out) { out.set_content(view, "application/json"); });
  server.Post("/health", [](const auto&, httplib::Response& out) { out.set_content("{}", "application/json"); });
  server.Patch("/v1beta1/counters/rooms", [](const auto&, httplib::Response& out) {
    out.set_content(R"({"name":"rooms","count":"1","capacity":"16"})", "application/json");
  });
  return server.listen("127.0.0.1", port) ? 0 : 1;
}

int play() {
  const auto stamp = [] {
    const std::string line = std::to_string(std::chrono::steady_clock::now().time_since_epoch().count()) + " " +
                             std::to_string(getpid()) + "\n";
    return write(STDOUT_FILENO, line.data(), line.size()) > 0;
  };
  sigset_t term;
  sigemptyset(&term);
  sigaddset(&term, SIGTERM);
  sigprocmask(SIG_BLOCK, &term, nullptr);
  int received = 0;
  return stamp() && sigwait(&term, &received) == 0 && stamp() ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) { return argc > 2 ? serve(std::stoi(argv[2])) : play(); }
