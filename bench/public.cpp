// What the public's worst costs a studio's own allocations.

#include <poll.h>
#include <deque>
#include <fstream>
#include <thread>

#include "net/sha256.h"
#include "swarm.h"

namespace fleet::bench {

namespace {

constexpr int64_t kHeartbeatServers = 5000;
constexpr auto kHostToken = "bench-host-token";

std::string beat_of(int64_t server) {
  const Json body{{"serverId", cat("den-", server)},
                  {"name", "Den"},
                  {"ip", "198.51.100.1"},
                  {"port", 7777},
                  {"players", 0},
                  {"maxPlayers", 64}};
  return Http::request("POST", "/v1/heartbeat", body.dump(), kHostToken);
}

// Callers from thousands of addresses, who send the next request as soon as they have an answer.
class Crowd {
 public:
  explicit Crowd(const std::string& port) {
    Http http(port);
    while (tokens_.size() < 1500) tokens_.push_back((*Json::parse(http.call(request_of(token))))["token"].text());
    while (callers_.size() < 256) callers_.emplace_back(port);
  }

  void press(const std::stop_token& stop) {
    std::vector<pollfd> ready;
    for (size_t index = 0; index < callers_.size(); ++index) {
      ready.push_back({callers_[index].fd(), POLLIN, 0});
      callers_[index].send(request_of(kind_of(index)));
    }
    for (size_t waiting = callers_.size(); waiting > 0 && poll(ready.data(), ready.size(), -1) > 0;) {
      for (size_t index = 0; index < callers_.size(); ++index) {
        if (ready[index].revents == 0) continue;
        if (callers_[index].receive_any().first == 429) ++refusals_[kind_of(index)];
        stop.stop_requested() ? void(--waiting) : callers_[index].send(request_of(kind_of(index)));
      }
    }
  }

  bool has_passed_every_budget() const { return std::ranges::count(refusals_, 0) == 0; }

 private:
  enum Kind : uint8_t { token, list, forgery, poll_of_one, ticket, quick_join, heartbeat, kinds };

  static Kind kind_of(size_t caller) { return static_cast<Kind>(caller % kinds); }

  std::string request_of(Kind kind) {
    const auto from = [](int64_t address) {
      return cat("X-Forwarded-For: 10.1.", address / 256, ".", address % 256, "\r\n");
    };
    const std::string anywhere = from(random_.between(2, 60'000));
    const auto anyone = [&] { return tokens_[random_.between(1, std::ssize(tokens_) - 1)]; };
    switch (kind) {
      case token: return Http::request("POST", "/v1/apps/dev/player-tokens", "", "", anywhere);
      case list: return Http::request("GET", "/v1/apps/dev/servers?sort=name", "", "", from(0));
      case forgery: return Http::request("GET", "/v1/apps/dev/tickets/none", "", anyone() + "A", from(1));
      case poll_of_one: return Http::request("GET", "/v1/apps/dev/tickets/none", "", tokens_[0], anywhere);
      case ticket:
        return Http::request("POST", "/v1/apps/dev/tickets",
                             Json{{"sessionSize", 8}, {"queue", cat("q", random_.between(0, 9999))}}.dump(), anyone(),
                             anywhere);
      case quick_join:
        return Http::request("POST", "/v1/apps/dev/quick-join", R"({"seats": 8, "ttlSeconds": 5})", anyone(), anywhere);
      default: return beat_of(kHeartbeatServers + random_.between(0, 1'000'000));
    }
  }

  Random random_{1};
  std::vector<std::string> tokens_;
  std::deque<Http> callers_;
  std::array<int64_t, kinds> refusals_{};
};

// Each of them every 30 s.
void keep_beating(const std::stop_token& stop, const std::string& port, int64_t& next) {
  Http http(port);
  for (auto due = Clock::now(); !stop.stop_requested(); due += std::chrono::microseconds(30s) / kHeartbeatServers) {
    std::this_thread::sleep_until(due);
    http.send(beat_of(next++ % kHeartbeatServers));
    http.receive_any();
  }
}

std::string write_public_config() {
  const auto token = [](std::string_view text, const Words& scopes) {
    return Json{{"sha256", net::sha256_hex(text)}, {"scopes", scopes}};
  };
  const Json app{
      {"publicId", "dev"},
      {"tokens", Json::array().push(token(kToken, {"agent", "allocate"})).push(token(kHostToken, {"heartbeat"}))},
      {"playerTokens", {{"anonymous", true}}}};
  std::string path = scratch() / "public.json";
  std::ofstream(path) << Json{{"apps", Json::array().push(app)}}.dump();
  return path;
}

}  // namespace

void measure_public() {
  Fleet fleet(1000, {"--config", write_public_config(), "--trusted-proxy", "127.0.0.1"});
  Crowd crowd(fleet.port());
  int64_t next_beat = 0;
  const auto [pressed, quiet] = median_round(
      5,
      [&] {
        Http http(fleet.port());
        for (int64_t server = 0; server < kHeartbeatServers; ++server) http.call(beat_of(server));
        const std::jthread beating([&](const std::stop_token& stop) { keep_beating(stop, fleet.port(), next_beat); });
        const std::jthread pressing([&](const std::stop_token& stop) { crowd.press(stop); });
        return fleet.allocations_p99();
      },
      [&] { return fleet.allocations_p99(); });
  if (!crowd.has_passed_every_budget()) give_up("some of the crowd were never refused");
  report({"An allocation's p99, with 5,000 heartbeat servers and the public past its budgets",
          "ms",
          pressed,
          quiet,
          "in quiet",
          {Target::Kind::ratio_at_most, 3}});
  fleet.check_promises();
}

}  // namespace fleet::bench
