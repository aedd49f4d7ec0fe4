#include "sdk_playfab/routes.h"

#include <poll.h>

#include "base/route.h"
#include "io/loop.h"
#include "sdk/status.h"
#include "sdk_playfab/beat.h"

namespace fleet::sdk_playfab {

namespace {

using sdk_http::Response;
using session::Server;
using session::SharedView;

SharedView await_news(const sdk::Call& call, Millis hold) {
  if (const auto watcher = call.watch()) {
    const SharedView view = (*watcher)->pop();

    const bool is_idle =
        view->stage.state == session::GameState::ready && !view->retirement && view->stage.stop_asked_by == Time();
    pollfd news{(*watcher)->wake_fd(), POLLIN, 0};
    // A view that came before the first was taken has woken nobody.
    if (is_idle && !(*watcher)->pop()) poll(&news, 1, static_cast<int>(hold.count()));
  }
  return call.read(&Server::view);
}

Result<Response> take_beat(const sdk_http::Request& request, const sdk::Call& call, Millis longest_hold) {
  using enum Beat::State;
  const Result<Beat> beat = request.bad_body ? *request.bad_body : read_beat(request.body);
  if (!beat) return call.refuse_write(beat.error());
  const Result<> taken = call.write([&](Server& server) {
    const session::Session* session = server.ledger().announced_session();
    if (beat->state == active && session != nullptr) std::ignore = server.loaded(session->id);
    return server.set_players(beat->players);
  });
  if (!taken) return taken.error();
  std::ignore = call.beat({.is_ready = beat->state == standing_by, .is_healthy = beat->is_healthy});

  Response response;
  if (beat->state >= terminating) {
    if (auto answered = call.shutdown()) response.after_sending = std::move(*answered);
  }
  const SharedView view = beat->state == standing_by ? await_news(call, longest_hold) : call.read(&Server::view);
  response.body = describe_orders(*view, beat->state, io::now()).dump();
  return response;
}

Result<Response> take_greeting(const sdk::Call& call) {
  const Result<> taken = call.write(&Server::forget_process);
  return taken ? Result<Response>({200, "{}"}) : taken.error();
}

}  // namespace

std::optional<Response> answer(const sdk_http::Request& request, const sdk::Call& call, Millis longest_hold) {
  const auto is = [&](std::string_view method, std::string_view pattern) {
    return request.method == method && match_route(pattern, request.target);
  };
  const bool is_beat = is("PATCH", "/v1/sessionHosts/{id}") || is("POST", "/v1/sessionHosts/{id}/heartbeats");
  if (!is_beat && !is("POST", "/v1/metrics/{id}/gsdkinfo")) return std::nullopt;
  if (call.profile() != config::Profile::playfab) return std::nullopt;
  Result<Response> response = is_beat ? take_beat(request, call, longest_hold) : take_greeting(call);
  if (response) return std::move(*response);
  return sdk_http::refusal(sdk::status_of(response.error(), config::Profile::playfab).http, response.error().message);
}

}  // namespace fleet::sdk_playfab
