#pragma once

#include "tools.h"

#include "io/worker.h"
#include "net/websocket.h"
#include "support/model_agent.h"

namespace fleet::bench {

// Thousands of agents: the real session core and link, in this process, over real sockets. Each game ends its match as
// soon as it has it.
class Swarm {
 public:
  explicit Swarm(const std::string& port, const net::TlsContext& tls = nullptr, std::string name = "gs");
  ~Swarm() { worker_.stop(); }

  void grow_to(size_t count);
  void restart_games(int times);
  void churn(size_t changes_a_second);  // Of the player counts, each agent's in turn.
  int64_t changes() const { return changes_; }

 private:
  void add(size_t number);

  io::Worker worker_;
  net::WebSocketDial dial_;
  std::string name_;
  std::vector<std::unique_ptr<test::ModelAgent>> agents_;
  Timer churning_{worker_.loop()};
  std::atomic<int64_t> changes_ = 0;
};

double seconds_until_ready(const std::string& port, int64_t count);
double allocations_p99(const std::string& port);  // In milliseconds, from one caller who rests between them.

// A Discovery whose agents have all connected.
class Fleet {
 public:
  explicit Fleet(int64_t agents, const Words& flags = {});

  const std::string& port() const { return port_; }
  double health_rate() const;
  double rss_mib() const { return discovery_.rss_kib() / 1024; }

  double allocation_rate(const std::function<Json()>& context = [] { return Json(); }) const;

 private:
  std::string port_ = free_port();
  Child discovery_;
  Swarm swarm_{port_};
};

}  // namespace fleet::bench
