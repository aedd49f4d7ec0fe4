// Launches of a node's own game, and their matches.

#include "base/text.h"
#include "service/api/handlers.h"

namespace fleet::api {

namespace {

constexpr Millis kStopTimeout = 50s;  // A node answers within 45.

struct LaunchStatus {
  std::string id;
  Passed<AnyObject> status;

  static void fields(auto& self, auto& field) {
    field("launchId", self.id);
    field(about("status", "Its map, players and match, in the node protocol's words"), self.status);
  }
};

struct NoEvents {
  friend Json to_json(NoEvents /*none*/) { return Json::array(); }
};

Shape shape_for(Of<NoEvents> /*type*/) { return shape::list_of(shape::any()).with("maxItems", 0); }

using LaunchList = Only<"launches", std::vector<nodes::GameRunAnswer>>;
using AskedLaunch = Only<"launchId", std::string>;
using TakenEvents = Only<"rejected", NoEvents>;

std::optional<nodes::GameRunAnswer> find_launch(const ApiCall& call) {
  auto launch = call.control.runs.find(call.app, call.id);
  if (!launch) call.answer(service::not_found("launch"));
  return launch;
}

// So that whoever asks next, at any instance, finds what the node has reported on the way to its reply.
void answer_with_launch(const ApiCall& call, const std::string& id) {
  call.service.context.store.sync(
      [call, id](bool /*available*/) { call.answer(encode(call.control.runs.find(call.app, id))); });
}

void ask_launch(const ApiCall& call, Json frame) {
  const auto launch = find_launch(call);
  if (!launch) return;
  const bool has_status = frame["type"] == "get_server_status";
  ask_node(call, launch->run.node, frame.add("allocation_id", launch->id),
           [answer = call.answerer(), id = launch->id, has_status](const Result<Json>& reply) {
             if (!reply) return answer(reply);
             answer(has_status ? encode(LaunchStatus{id, {reply->without("allocation_id")}}) : encode(AskedLaunch{id}));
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
                           [call = call.with_event(call.audit("launch", "start"), {{"launchId", start_request->id}}),
                            start_request = *start_request](const Result<>& created) {
                             if (!created) return call.answer(created.error());
                             send_launch(call, start_request);
                           });
}

void list_launches(const ApiCall& call) { call.answer(LaunchList{call.control.runs.newest(call.app)}); }

void get_launch(const ApiCall& call) {
  if (const auto launch = find_launch(call)) call.answer(*launch);
}

void stop_launch(const ApiCall& call) {
  const auto launch = find_launch(call);
  if (!launch) return;
  if (launch->run.exit) return call.answer(*launch);
  const std::string& id = launch->id;
  ask_node(
      call, launch->run.node, {{"type", "stop_server"}, {"allocation_id", id}},
      [call = call.with_event(call.audit("launch", "stop")), id](const Result<Json>& reply) {
        if (!reply && reply.error().code != "unknown_allocation") return call.answer(reply);
        answer_with_launch(call, id);
      },
      kStopTimeout);
}

void get_launch_status(const ApiCall& call) { ask_launch(call, {{"type", "get_server_status"}}); }
void start_match(const ApiCall& call) {
  ask_launch(call.with_event(call.audit("launch", "start_match")), {{"type", "start_match"}});
}

void command_launch(const ApiCall& call) {
  const auto command = call.read([](const Field& body) { return body["command"].text(1, 500); });
  if (!command) return;
  ask_launch(call.with_event(call.audit("launch", "console"), describe_command(*command)),
             {{"type", "console_command"}, {"command", *command}});
}

void restore_round(const ApiCall& call) {
  const auto round = call.read([](const Field& body) { return body["round"].integer(1, 1000); });
  if (!round) return;
  ask_launch(call.with_event(call.audit("launch", "restore_round"), {{"round", *round}}),
             {{"type", "restore_round"}, {"round", *round}});
}

void get_backup(const ApiCall& call) {
  const auto backup = call.control.runs.backup_of(call.app, call.id);
  if (!backup) return call.answer(service::not_found("backup"));
  call.answer(*backup);
}

void take_events(const ApiCall& call) {
  if (!speaks_protocol(call, wire::kNodeProtocolHeader, wire::kNodeProtocolVersion)) return;
  const auto post = wire::read_event_post(call.exchange->body());
  if (!post) return call.refuse(400, post.error(), {.detail = post.error().message});
  call.service.context.store.sync([call, post = *post](bool available) {
    if (!available) return call.answer(store::unavailable());
    call.control.runs.take_events(call.app, call.principal.machine, post, call.answerer_with(TakenEvents()));
  });
}

}  // namespace

void add_launch_routes(RouteTable& table) {
  using namespace shape;
  const Operation::Parameter id{"path", "launchId", text(), "Or a match's id, for its newest launch", required};
  const Shape start = object({{"launchId", text().with("format", "uuid").about("Default: a new one")},
                              {"launch", any_object().about("Up to 2 MiB, in the node protocol's words"), required}});
  const Shape frames = list_of(object({{"seq", integer(), required}, {"event", any(), required}}))
                           .with("minItems", 1)
                           .with("maxItems", wire::kMaxPostedEvents);
  table.add("startLaunch", "POST", "nodes/{nodeId}/launches", may::kManage, start_launch)
      .does("Launch its own game, and answer once that has started")
      .takes(Body::ours, start.closed())
      .takes_up_to(wire::kMaxPostBytes)
      .answers<nodes::GameRunAnswer>();
  table.add("listLaunches", "GET", "launches", may::kRead, list_launches)
      .does("The newest 500 launches")
      .answers<LaunchList>();
  table.add("getLaunch", "GET", "launches/{launchId}", may::kRead, get_launch)
      .does("One launch")
      .parameter(id)
      .answers<nodes::GameRunAnswer>();
  table.add("stopLaunch", "DELETE", "launches/{launchId}", may::kManage, stop_launch)
      .does("Stop it, whoever plays on it, and answer once it has gone")
      .parameter(id)
      .answers<nodes::GameRunAnswer>();
  table.add("getLaunchStatus", "GET", "launches/{launchId}/status", may::kRead, get_launch_status)
      .does("Ask its game how it stands")
      .parameter(id)
      .answers<LaunchStatus>();
  table.add("commandLaunch", "POST", "launches/{launchId}/console", may::kManage, command_launch)
      .does("Run a console command, whose output goes to its log")
      .parameter(id)
      .takes(Body::ours, object({{"command", text(500), required}}))
      .answers<AskedLaunch>();
  table.add("startMatch", "POST", "launches/{launchId}/start-match", may::kManage, start_match)
      .does("End its match's warmup")
      .parameter(id)
      .answers<AskedLaunch>();
  table.add("restoreRound", "POST", "launches/{launchId}/restore-round", may::kManage, restore_round)
      .does("Play its match on from an earlier round")
      .parameter(id)
      .takes(Body::ours, object({{"round", integer(1, 1000), required}}))
      .answers<AskedLaunch>();
  table.add("getBackup", "GET", "launches/{launchId}/backup", may::kRead, get_backup)
      .does("Its match's newest backup")
      .parameter(id)
      .answers<nodes::GameRunBackup>();
  table.add("postNodeEvents", "POST", wire::kNodeEventsPath, may::kNode, take_events)
      .does("A node's post of one launch's events")
      .parameter({.place = "header", .name = wire::kNodeProtocolHeader, .shape = text(), .presence = required})
      .takes(Body::unread, object({{"allocation_id", text(), required}, {"frames", frames, required}}))
      .takes_up_to(wire::kMaxPostBytes)
      .answers<TakenEvents>();
}

}  // namespace fleet::api
