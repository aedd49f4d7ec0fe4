#include "sdk_gamelift/endpoint.h"

#include <algorithm>

#include "base/route.h"

namespace fleet::sdk_gamelift {

namespace {

constexpr size_t kMaxDialling = 16;
// The C++ SDK takes in pushes on a new socket while its calls still fail. Only a call shows that they no longer do, and
// none may come for a minute.
constexpr Millis kTimeToSwitchSockets = 500ms;

net::HttpResponse plain_refusal(int status, const std::string& message) {
  return {status, "text/plain", message + "\n"};
}

}  // namespace

Result<std::unique_ptr<Endpoint>> Endpoint::open(Host host, const HostPort& address, bool has_tls) {
  auto endpoint = std::make_unique<Endpoint>(std::move(host));
  const auto watcher = endpoint->call_.watch();
  if (!watcher) return watcher.error();
  const auto tls = has_tls ? net::self_signed_tls() : net::TlsContext();
  if (!tls) return tls.error();
  auto server = net::HttpServer::open(
      endpoint->host_.loop, address, *tls, kMaxDialling,
      {.request = [self = endpoint.get()](const auto& exchange) { self->admit(*exchange); }, .refusal = plain_refusal});
  if (!server) return server.error();
  endpoint->server_ = std::move(*server);
  endpoint->watcher_ = *watcher;
  endpoint->wake_.emplace(endpoint->host_.loop, (*watcher)->wake_fd());
  endpoint->watch_views();
  return endpoint;
}

void Endpoint::expect_process(std::string token) {
  token_ = std::move(token);
  socket_.reset();
  switching_.cancel();
  codec_ = Codec(host_.game_ports);
}

void Endpoint::admit(net::HttpExchange& exchange) {
  if (!exchange.wants_websocket()) {
    return exchange.respond(plain_refusal(426, "This port is the WebSocket of GameLift's server SDK 5."));
  }
  const Query query = parse_query(exchange.target());
  if (token_.empty() || std::ranges::count(query, Query::value_type("Authorization", token_)) == 0) {
    refusals_.warn(io::now(), "refusing a GameLift SDK that does not have this game's GAMELIFT_SDK_AUTH_TOKEN");
    return exchange.respond(plain_refusal(403, "That is not this game's GAMELIFT_SDK_AUTH_TOKEN."));
  }
  // With any other code, the SDK would dial again.
  if (socket_) socket_->close(MessageSocket::normal, "a newer connection has taken its place");
  socket_ = exchange.upgrade(kMaxMessageBytes);
  socket_->start({.message = [this](std::string_view message) { take(message); },
                  .pulse =
                      [this](bool is_pong) {
                        if (is_pong) codec_.confirm_push();
                      },
                  .closed =
                      [this](uint16_t, const std::string&) {
                        codec_.hang_up(call_);
                        socket_.reset();
                        switching_.cancel();
                      }});
  switching_.after(kTimeToSwitchSockets, [this] { resume(); });
}

void Endpoint::resume() {
  switching_.cancel();
  codec_.resume(call_);
  send_news();
}

void Endpoint::take(std::string_view message) {
  host_.count_call();
  Codec::Answer answer = codec_.answer(call_, message);
  socket_->send(std::move(answer.message));
  if (answer.after_sending) answer.after_sending();
  if (switching_.armed()) {
    resume();
  } else {
    send_news();
  }
}

// A view only wakes us: the codec asks the server what is new, so that nothing is lost while the game dials again.
void Endpoint::watch_views() {
  watcher_->clear_wake();
  while (watcher_->pop()) continue;
  wake_->when_readable([this] {
    watch_views();
    send_news();
  });
}

void Endpoint::send_news() {
  if (!socket_ || switching_.armed()) return;
  for (std::string& message : codec_.take_news(call_)) {
    socket_->send(std::move(message));
    socket_->ping();  // Its pong confirms the push.
  }
}

}  // namespace fleet::sdk_gamelift
