// What the agent is measured against, and the smallest game that can be measured.
//
//   bench-baseline serve PORT   a bare cpp-httplib server that answers constant bytes
//   bench-baseline game         prints the monotonic time as it starts, and again as SIGTERM ends it
//   bench-baseline threads N PORT   the same, with a UDP socket and that many threads, which each wake 20 times a
//   second

#define CPPHTTPLIB_LISTEN_BACKLOG 1024
#define CPPHTTPLIB_KEEPALIVE_TIMEOUT_CHECK_INTERVAL_USECOND 999999
#define CPPHTTPLIB_THREAD_POOL_COUNT 18
#include <httplib.h>

#include <csignal>
#include <thread>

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

int play_with_threads(int count, int port) {
  const sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(static_cast<uint16_t>(port))};
  if (bind(socket(AF_INET, SOCK_DGRAM, 0), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) return 1;
  for (int thread = 1; thread < count; ++thread) {
    std::thread([] {
      while (true) std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }).detach();
  }
  return play();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 3) return play_with_threads(std::stoi(argv[2]), std::stoi(argv[3]));
  return argc > 2 ? serve(std::stoi(argv[2])) : play();
}
