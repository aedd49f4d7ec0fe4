// What those who read a busy log, and those who have stopped reading it, cost Discovery.
//
// They follow one real agent's log. Those that stall do so for 60 s, and the others must be sent all of it.

#include <sys/epoll.h>
#include <sys/socket.h>
#include <deque>
#include <thread>

#include "swarm.h"

namespace fleet::bench {

namespace {

constexpr size_t kReaders = 512;
constexpr double kLogBytesASecond = 200'000;
// A tenth of that every 100 ms, in lines of 100 bytes.
constexpr auto kChattyGame = "lines=$(printf '%099d\\n' $(seq 200)); while sleep 0.1; do echo \"$lines\"; done";

std::deque<Http> follow_log(const std::string& port, size_t readers) {
  std::deque<Http> all;
  while (all.size() < readers) {
    all.emplace_back(port).send(Http::request("GET", "/v1/apps/dev/servers/chatty/logs?follow=true"));
  }
  return all;
}

void drain(const std::stop_token& stop, const std::deque<Http>& readers, std::atomic<int64_t>& bytes) {
  const io::Fd poller(epoll_create1(EPOLL_CLOEXEC));
  for (const Http& reader : readers) {
    epoll_event wanted{.events = EPOLLIN, .data = {.fd = reader.fd()}};
    epoll_ctl(poller.get(), EPOLL_CTL_ADD, reader.fd(), &wanted);
  }
  for (epoll_event ready{}; !stop.stop_requested();) {
    if (epoll_wait(poller.get(), &ready, 1, 100) != 1) continue;
    const ssize_t count = recv(ready.data.fd, nullptr, 1 << 20, MSG_TRUNC);
    if (count <= 0) give_up("a reader that kept up was cut off");
    bytes += count;
  }
}

}  // namespace

void measure_readers() {
  using enum Target::Kind;
  Fleet fleet(1000);
  const Child chatty({program("fleet-agent"), "--discovery", "http://127.0.0.1:" + fleet.port(), "--server-id",
                      "chatty", "--sdk-port", "0", "--grpc-port", "0", "--port", "7777", "--", "sh", "-c",
                      kChattyGame});
  const std::jthread its_output([fd = chatty.output()](const std::stop_token& stop) {
    for (Lines lines(fd); !stop.stop_requested();) lines.take(1000);
  });
  seconds_until_ready(fleet.port(), 1001);
  Http(fleet.port()).call(Http::request("POST", "/v1/apps/dev/servers/chatty/retire"));

  const double before = fleet.rss_mib();
  double most = 0;
  const auto until = Clock::now() + 60s;
  for (const auto stalled = follow_log(fleet.port(), kReaders / 2); Clock::now() < until;
       std::this_thread::sleep_for(250ms)) {
    most = std::max(most, fleet.rss_mib());
  }
  report({"Discovery's RSS, with 256 stalled readers of a 200 KB/s log",
          "MiB",
          most,
          before,
          "with none",
          {at_most_more, 122}});

  const auto [pressed, quiet] = median_round(
      5,
      [&] {
        std::this_thread::sleep_for(4s);  // Until the last round's places are free.
        const auto readers = follow_log(fleet.port(), kReaders);
        std::atomic<int64_t> bytes = 0;
        const std::jthread reading([&](const std::stop_token& stop) { drain(stop, readers, bytes); });
        std::this_thread::sleep_for(6s);  // Until all have had their replay.
        bytes = 0;
        const auto start = Clock::now();
        const double p99 = fleet.allocations_p99();
        if (static_cast<double>(bytes) < kReaders * kLogBytesASecond * milliseconds_since(start) / 1000) {
          give_up("the readers were not sent the whole log");
        }
        return p99;
      },
      [&] { return fleet.allocations_p99(); });
  report({"An allocation's p99, with 512 readers of that log", "ms", pressed, quiet, "in quiet", {ratio_at_most, 5}});
  fleet.check_promises();
}

}  // namespace fleet::bench
