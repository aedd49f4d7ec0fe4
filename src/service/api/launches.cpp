// Launches of a node's own game, and their matches.

#include "base/text.h"
#include "service/api/handlers.h"

namespace fleet::api {

namespace {

constexpr Millis kStopTimeout = 50s;  // A node answers within 45.

Json find_launch(const ApiCall& call) {
  Json launch = call.control.runs.find(call.app, call.id);
  if (launch.is_null()) call.answer(service::not_found("launch"));
  return launch;
}

// So that whoever asks next, at any instance, finds what the node has reported on the way to its reply.
void answer_with_launch(const ApiCall& call, const std::string& id) {
  call.service.context.store.sync(
      [call, id](bool /*available*/) { call.answer(call.control.runs.find(call.app, id)); });
}

void ask_launch(const ApiCall& call, Json frame) {
  const Json launch = find_launch(call);
  if (launch.is_null()) return;
  ask_node(call, wire::NodeId(launch["nodeId"].text()), frame.add("allocation_id", launch["launchId"]),
           [answer = call.answerer(), id = launch["launchId"],
            has_status = frame["type"] == "get_server_status"](const Result<Json>& reply) {
             if (!reply) return answer(reply);
             answer(has_status ? Json{{"launchId", id}, {"status", reply->without("allocation_id")}}
                               : Json{{"launchId", id}});
           });
}

void send_launch(const ApiCall& call, const wire::StartRequest& start_request) {
  const auto answered = [call, id = start_request.id](const Result<Json>& reply) {
    if (reply) return answer_with_launch(call, id.str());
    // Silence is no refusal, and `failed` comes with an exit that says more.
    const Error& error = reply.error();
    if (error.code == "lost" || error.code == "failed") {
      return call.answer(Error{cat("launch ", id, ": ", error.message), error.code});
    }
    call.control.runs.forget(call.app, id);
    call.answer(error);
  };
  ask_node(call, wire::NodeId(call.id), to_json(start_request), answered, nodes::GameRuns::kStartTimeout);
}

}  // namespace

void start_launch(const ApiCall& call) {
  constexpr size_t kMaxLaunchBytes = wire::kMaxFrameToAgent - 1024;
  // Not by call.read(), since keys that we do not know are the game's.
  const auto start_request = read_json(call.body, [&](const Field& body) {
    body.allow_only({"launchId", "launch"});
    if (body["launch"].json().dump().size() > kMaxLaunchBytes) {
      body["launch"].fail("is over the 2 MiB that a node takes");
    }
    return wire::StartRequest{
        .id = wire::LaunchId(body["launchId"] ? wire::read_uuid(body["launchId"]) : call.service.context.random.uuid()),
        .launch = wire::read_game_launch(body["launch"])};
  });
  if (!start_request) return call.refuse_input(start_request.error());
  const planner::Node* node = find_node(call);
  if (node == nullptr) return;
  if (node->draining) return call.answer(Error{"the node is draining", "draining"});
  call.control.runs.create(call.app, node->id, *start_request,
                           [call, start_request = *start_request](const Result<>& created) {
                             if (!created) return call.answer(created.error());
                             send_launch(call, start_request);
                           });
}

void list_launches(const ApiCall& call) { call.answer(Json{{"launches", call.control.runs.newest(call.app)}}); }

void get_launch(const ApiCall& call) {
  if (const Json launch = find_launch(call); !launch.is_null()) call.answer(launch);
}

void stop_launch(const ApiCall& call) {
  const Json launch = find_launch(call);
  if (launch.is_null()) return;
  if (launch["state"] == "ended") return call.answer(launch);
  const std::string& id = launch["launchId"].text();
  ask_node(
      call, wire::NodeId(launch["nodeId"].text()), {{"type", "stop_server"}, {"allocation_id", id}},
      [call, id](const Result<Json>& reply) {
        if (!reply && reply.error().code != "unknown_allocation") return call.answer(reply);
        answer_with_launch(call, id);
      },
      kStopTimeout);
}

void get_launch_status(const ApiCall& call) { ask_launch(call, {{"type", "get_server_status"}}); }
void start_match(const ApiCall& call) { ask_launch(call, {{"type", "start_match"}}); }

void command_launch(const ApiCall& call) {
  const auto command = call.read([](const Field& body) { return body["command"].text(1, 500); });
  if (command) ask_launch(call, {{"type", "console_command"}, {"command", *command}});
}

void restore_round(const ApiCall& call) {
  const auto round = call.read([](const Field& body) { return body["round"].integer(1, 1000); });
  if (round) ask_launch(call, {{"type", "restore_round"}, {"round", *round}});
}

void get_backup(const ApiCall& call) {
  const Json backup = call.control.runs.backup_of(call.app, call.id);
  call.answer(backup.is_null() ? Result<Json>(service::not_found("backup")) : backup);
}

void take_events(const ApiCall& call) {
  if (!speaks_protocol(call, wire::kNodeProtocolHeader, wire::kNodeProtocolVersion)) return;
  const auto post = wire::read_event_post(call.exchange->body());
  if (!post) return call.respond(failure(400, post.error(), {{"detail", post.error().message}}));
  call.service.context.store.sync([call, post = *post](bool available) {
    if (!available) return call.answer(store::unavailable());
    call.control.runs.take_events(call.app, post, [answer = call.answerer()](const Result<>& taken) {
      answer(taken ? Result<Json>(Json{{"rejected", Json::array()}}) : taken.error());
    });
  });
}

}  // namespace fleet::api
