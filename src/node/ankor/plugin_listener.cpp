#include "node/ankor/plugin_listener.h"

#include <algorithm>

#include "base/route.h"
#include "net/plain_answer.h"
#include "node/ankor/commands.h"
#include "wire/reports.h"

namespace fleet::node::ankor {

using net::plain_answer;

namespace {

void let_in(net::HttpExchange& call, const Slots& slots, Extension& extension) {
  const bool is_plugin = match_route(kPluginPath, call.target()).has_value();
  if (!is_plugin && !match_route(wire::kSocketPath, call.target())) {
    return call.respond(plain_answer(404, "try /ws/plugin"));
  }
  if (is_plugin && !wire::speaks(call.header(wire::kNodeProtocolHeader), wire::kNodeProtocolVersion)) {
    return call.respond(
        plain_answer(426, cat("this node speaks ", wire::kNodeProtocolHeader, ": ", wire::kNodeProtocolVersion)));
  }
  const Query query = parse_query(call.target());
  const auto says = [&](const char* name, const std::string& value) {
    return std::ranges::count(query, Query::value_type(name, value)) > 0;
  };
  const auto& occupants = slots.state().occupants;
  const auto caller = std::ranges::find_if(occupants, [&](const auto& entry) {
    const std::optional<RunRecord>& run = entry.second.run;
    if (!run) return false;
    return is_plugin ? run->has_plugin && says("slot_id", entry.first) && says("key", run->key)
                     : call.header("Authorization") == "Bearer " + run->key;
  });
  GameRun* game = caller == occupants.end() ? nullptr : extension.game(caller->second.id);
  if (game == nullptr) return call.respond(plain_answer(401, "no server here has that key"));
  if (!call.wants_websocket()) return call.respond(plain_answer(400, "this is a WebSocket"));
  if (is_plugin) {
    game->accept_plugin(call.upgrade(GameRun::kMaxFrameBytes));
  } else {
    game->accept_agent(call.upgrade(wire::kMaxFrameToDiscovery));
  }
}

}  // namespace

Result<std::unique_ptr<net::HttpServer>> open_plugin_listener(io::Loop& loop, uint16_t port, const Slots& slots,
                                                              Extension& extension) {
  constexpr size_t kConnections = 4 * wire::kMaxAnkorSlots;
  return net::HttpServer::open(
      loop, {"127.0.0.1", port}, nullptr, kConnections,
      {[&slots, &extension](const auto& call) { let_in(*call, slots, extension); }, plain_answer});
}

}  // namespace fleet::node::ankor
