#include "node/ankor/core/plugin_adapter.h"

#include "base/text.h"

namespace fleet::node::ankor {

namespace {

// An agent counts players but does not know who they are, and the protocol has no count but the length of this list.
Json nameless_players(int64_t count) {
  constexpr int64_t kMostListed = 64;
  Json players = Json::array();
  for (int64_t number = 1; number <= std::min(count, kMostListed); ++number) {
    players.push(
        {{"steam_id", cat("000000000000000", number < 10 ? "0" : "", number)}, {"name", ""}, {"side", "spec"}});
  }
  return players;
}

}  // namespace

PluginAdapter::PluginAdapter(Scheduler& scheduler, std::unique_ptr<MessageSocket> socket, std::string map_name,
                             Events events)
    : map_name_(std::move(map_name)),
      events_(std::move(events)),
      agent_(scheduler, wire::Peer::kAgent, std::move(socket),
             {.hello =
                  [this](const Json& hello) {
                    agent_.send({{"type", "welcome"}});
                    take_status(hello["status"]);
                  },
              .report =
                  [this](const Json& frame) {
                    if (frame["type"] == "server_status") take_status(frame["status"]);
                  },
              .gone = [gone = events_.gone](const std::string&) { gone(); }}) {}

void PluginAdapter::take_status(const Json& status, const Json& request_id) {
  const auto read = read_json(status, wire::read_status);
  if (!read || !read->started) return;
  was_ready_ |= read->lifecycle.state != wire::State::draining || read->in_use;
  const int64_t players = status["counters"]["players"]["count"].integer();
  events_.frame({{"type", "server_status"},
                 {"request_id", request_id},
                 {"map_name", map_name_},
                 {"match", nullptr},
                 {"players", nameless_players(players)},
                 {"config_error", nullptr},
                 {"ready", was_ready_},
                 {"server_steam_id", nullptr},
                 {"fleet", {{"players", players}, {"detail", Json::or_null(wire::as_detail(read->detail))}}}});
}

// No callback below touches us after a `lost`, by when we may have been destroyed.
void PluginAdapter::send(const Json& request) {
  const Json& id = request["request_id"];
  if (request["type"] == "get_server_status") {
    return agent_.request(wire::to_json(wire::GetStatus{}), [this, id](const wire::Reply& reply) {
      if (reply) take_status((*reply)["status"], id);
    });
  }
  if (request["type"] != "exec") return finish(id, Error{"the game has no plugin", "no_match"});
  std::deque<std::string> lines;
  for (const std::string_view line : split(request["command"].text(), '\n')) {
    if (!trim(line).empty()) lines.emplace_back(line);
  }
  run(id, std::move(lines));
}

void PluginAdapter::run(const Json& request_id, std::deque<std::string> lines) {
  if (lines.empty()) return finish(request_id, {});
  const Json frame = wire::to_json(wire::ConsoleCommand{lines.front()});
  lines.pop_front();
  agent_.request(frame, [this, request_id, lines = std::move(lines)](const wire::Reply& reply) {
    if (reply) return run(request_id, lines);
    if (reply.error().code != "lost") finish(request_id, reply);
  });
}

void PluginAdapter::finish(const Json& request_id, const wire::Reply& reply) const {
  Json result{{"type", "command_result"}, {"request_id", request_id}};
  if (!reply) {
    const ErrorCode& code = reply.error().code;
    result.add("error", code == "console_offline"   ? "plugin_offline"
                        : code == "console_timeout" ? "plugin_status_timeout"
                                                    : code.str());
    result.add("detail", reply.error().message);
  }
  events_.frame(result);
}

}  // namespace fleet::node::ankor
