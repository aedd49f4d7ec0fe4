#pragma once

#include "net/http_server.h"
#include "sdk_gamelift/codec.h"

namespace fleet::sdk_gamelift {

// The WebSocket that a GameLift game dials. All of it runs on the loop.
class Endpoint {
 public:
  struct Host {
    io::Loop& loop;
    const session::Access& access;
    sdk::Watchers& watchers;
    std::vector<uint16_t> game_ports;
    Task count_call;
  };

  static Result<std::unique_ptr<Endpoint>> open(Host host, const HostPort& address, bool has_tls);
  explicit Endpoint(Host host) : host_(std::move(host)) {}

  uint16_t port() const { return server_->port(); }
  bool has_client() const { return socket_ != nullptr; }

  // Forgets the last process, and hears no more of it. The next must show this token.
  void expect_process(std::string token);
  void send_news();  // It does so by itself too, but only in the loop's next turn.

 private:
  void admit(net::HttpExchange& exchange);
  void resume();
  void take(std::string_view message);
  void watch_views();

  const Host host_;
  const sdk::Call call_{host_.access, host_.watchers, [] { return false; }};
  std::string token_;
  Codec codec_{host_.game_ports};
  std::shared_ptr<sdk::Watcher> watcher_;
  std::optional<io::FdWatch> wake_;
  std::unique_ptr<MessageSocket> socket_;  // The newest that the game has opened.
  Timer switching_{host_.loop};            // While the game may not be using it yet.
  std::unique_ptr<net::HttpServer> server_;
  log::OncePerMinute refusals_;
};

}  // namespace fleet::sdk_gamelift
