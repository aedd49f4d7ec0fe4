// Nodes and their upkeep. A node judges what it is asked, so its requests and replies keep the protocol's words.

#include <algorithm>

#include "base/text.h"
#include "service/api/handlers.h"

namespace fleet::api {

namespace {

constexpr auto kDeadline = about("deadline", "Of its drain, or of its cloud's notice");

wire::ByName<int64_t> count_builds(const planner::FleetState& fleet, const planner::Node& node) {
  wire::ByName<int64_t> builds;
  for (const ServerId& id : node.servers) {
    const wire::Role& role = fleet.find(id)->launch.role;
    const planner::Deployment* deployment = fleet.find_deployment(role.deployment);
    const planner::Revision* revision = deployment != nullptr ? deployment->find(role.revision) : nullptr;
    ++builds[revision != nullptr ? cat(role.deployment, " ", revision->server_template.version) : role.deployment];
  }
  return builds;
}

struct NodeAnswer {
  static constexpr std::string_view kSchemaName = "Node";

  const planner::FleetState& fleet = kBlank<planner::FleetState>;
  const planner::Node& node = kBlank<planner::Node>;

  static void fields(auto& self, auto& field) {
    const planner::NodeRecord& record = self.node.record;
    const auto is_in_use = [&](const ServerId& id) { return self.fleet.find(id)->report.in_use; };
    const int64_t in_use = std::ranges::count_if(self.node.servers, is_in_use) +
                           std::ranges::count_if(self.node.strays, &wire::SlotStatus::holds_run);

    field("nodeId", self.node.id)("connected", self.node.connected())("draining", self.node.draining);
    field.or_null("location", record.location).or_null("address", record.address).or_null("version", record.version);
    field("slots", record.capacity)("servers", self.node.load())("inUse", in_use);
    field(about("serversConnected", "Those whose agents are connected. They outlive their node's program."),
          self.fleet.count_connected(self.node));
    const std::optional<wire::Size>& offer = record.status.offer;
    const wire::Size taken = self.node.used.size();
    field(about("cpus", "The cores that it offers its servers"), offer ? std::optional(offer->cpus()) : std::nullopt);
    field("memoryMb", offer ? std::optional(offer->memory_mb) : std::nullopt);
    field(about("cpusTaken", "The sum of its servers' `resources.cpu`"), taken.cpus())("memoryMbTaken",
                                                                                       taken.memory_mb);
    field(one_of("isolation", wire::kIsolations), name_of(record.status.isolation, wire::kIsolations));
    field.or_null("unavailable", record.status.unavailable);
    field(about("builds", "How many of its servers run each deployment and version"),
          count_builds(self.fleet, self.node));
    field("downloads", record.status.downloads);
    std::vector<ServerId> finishing;
    finishing.reserve(record.status.finishers.size());
    for (const wire::Finisher& one : record.status.finishers) finishing.push_back(one.role.server);
    field(about("finishing", "Its servers that have ended, and have match files or results to deliver"), finishing);
    field(about("unsent", "The demos and events of its own game that wait for their target"), record.status.unsent);
    const Time deadline = self.node.deadline();
    field(kDeadline, only_if(deadline != kNever, deadline))("spot", self.node.is_spot);
    field(about("drained", "It is draining, has no server, and has delivered everything"), self.node.is_drained());
  }
};

struct WholeNode {
  static constexpr const char* kReport = "report";  // Null here: get_node() fills it in.
  static constexpr std::string_view kAboutReport =
      "Null while it is away. Its agent, host, config, cs2, unavailable, agent_update, update_progress, event_backlog, "
      "slot_status and demos, in the node protocol's words";

  NodeAnswer node;

  static void fields(auto& self, auto& field) {
    NodeAnswer::fields(self.node, field);
    field(about(kReport, kAboutReport), Passed<std::optional<AnyObject>>());
  }
};

template <bool IsDraining>
struct Draining {
  std::string node;
  Time deadline = kNever;

  static void fields(auto& self, auto& field) {
    field("nodeId", self.node)("draining", Always<IsDraining>());
    if constexpr (IsDraining) field(kDeadline, only_if(self.deadline != kNever, self.deadline));
  }
};

struct NodeConfigAnswer {
  Passed<AnyObject> config;

  static void fields(auto& self, auto& field) {
    field(about("config", "All of it, in the node protocol's words"), self.config);
  }
};

struct ImageChange {
  static constexpr std::array<std::string_view, 3> kSteps = {"pulling", "switching", "unchanged"};

  Passed<std::string> image;
  Passed<std::string> step;

  static void fields(auto& self, auto& field) { field("image", self.image)(one_of("step", kSteps), self.step); }
};

using NodeList = Only<"nodes", std::vector<NodeAnswer>>;
using InstallUpdate = Only<"updateId", Passed<std::string>>;
using BuildCheck = Only<"asked", Always<true>>;
using ReservedSlot = Only<"reserved", Always<true>>;

void drain_node(const ApiCall& call) {
  const wire::NodeId id(call.id);
  const planner::Node* node = call.control.cache[call.app].find_node(id);
  if (!call.principal.has(Scope::manage) && (node == nullptr || node->record.credential != call.principal.credential)) {
    return call.respond(
        failure(403, {"without the manage scope, a token drains only a node that has dialled with it", "scope"}));
  }
  // Only an operator who names another deadline puts one off.
  const Time earlier = node != nullptr ? node->drain.value_or(planner::Drain()).deadline : kNever;
  const auto drain = call.read([&](const Field& body) {
    const auto seconds = body["deadlineSeconds"].optional_integer(0, wire::kLongestDeadline.count());
    const Time asked = seconds ? call.service.context.now() + Seconds(*seconds) : earlier;
    return planner::Drain{call.principal.has(Scope::manage) ? asked : std::min(asked, earlier)};
  });
  if (!drain) return;
  const Time deadline = std::min(drain->deadline, node != nullptr ? node->record.status.reclaimed_at : kNever);
  call.control.deployments.set_drain(call.app, id, drain, call.answerer_with(Draining<true>{call.id, deadline}),
                                     call.audit("node", "drain"));
}

void undrain_node(const ApiCall& call) {
  call.control.deployments.set_drain(call.app, wire::NodeId(call.id), std::nullopt,
                                     call.answerer_with(Draining<false>{call.id}), call.audit("node", "undrain"));
}

void forget_node(const ApiCall& call) {
  call.control.deployments.forget_node(call.app, wire::NodeId(call.id), call.answerer_with(Deleted()),
                                       call.audit("node", "forget"));
}

void pass_on(const ApiCall& call, const Json& frame, const std::function<Json(const Json& data)>& describe) {
  if (find_node(call) == nullptr) return;
  ask_node(call, wire::NodeId(call.id), frame, [answer = call.answerer(), describe](const Result<Json>& reply) {
    answer(reply ? describe(*reply) : reply);
  });
}

ApiCall recorded_as(const ApiCall& call, std::string_view action, const Json& after) {
  return call.with_event(call.audit("node", action), after);
}

void pass_on_image(const ApiCall& call, std::string_view type, std::string_view action) {
  const auto frame = call.read([&](const Field& body) {
    return Json{{"type", type}, {"image", body["image"].text(1, 255)}, {"pull", body["pull"].boolean_or(true)}};
  });
  if (frame) {
    pass_on(recorded_as(call, action, frame->without("type")), *frame,
            [](const Json& data) { return encode(ImageChange{{data["image"]}, {data["step"]}}); });
  }
}

void stream_of_node(const ApiCall& call, const Json& source) {
  const planner::Node* node = find_node(call);
  if (node == nullptr) return;
  if (!node->connected()) return call.answer(Error{"the node is not connected", "offline"});
  call.discovery.streams.open(call, nodes::NodeGateway::address_of(call.app, node->id), source);
}

void list_nodes(const ApiCall& call) {
  const planner::FleetState& fleet = call.control.cache[call.app];
  NodeList list;
  for (const auto& [id, node] : fleet.nodes()) list.value.push_back({fleet, node});
  call.answer(list);
}

void get_node(const ApiCall& call) {
  const planner::Node* node = find_node(call);
  if (node == nullptr) return;
  // The answer is encoded early, because the node may go before it replies.
  const Json known = encode(WholeNode{{call.control.cache[call.app], *node}});
  const auto add_report = [answer = call.answerer(), known](const wire::Reply& report) {
    answer(report ? Json(known).set(WholeNode::kReport, *report) : known);
  };
  call.control.nodes.ask(call.app, node->id, {{"type", nodes::NodeGateway::kDescribe}}, add_report);
}

void set_node_config(const ApiCall& call) {
  // The protocol passes over a key that it does not know, which would hide a misspelling.
  const auto frame = read_json(call.body, [](const Field& body) {
    body.allow_only({"slots", "pinned_ip", "controller", "auto_update", "memory_mb", "demo_upload"});
    // A reported config can be sent back, so the keys that only a report has are known too.
    for (const Field& slot : body["slots"].items(wire::kMaxAnkorSlots)) {
      slot.allow_only({"id", "port", "tv_port", "gslt", "gslt_hint"});
    }
    body["controller"].allow_only({"host", "tls", "socket_path", "events_path"});
    body["demo_upload"].allow_only({"url", "header", "limit_mbit"});
    body["demo_upload"]["header"].allow_only({"name", "value", "value_sha256"});
    return Json{{"type", "set_config"}, {"config", body.json()}};
  });
  if (!frame) return call.refuse_input(frame.error());
  pass_on(recorded_as(call, "configure", call.body), *frame,
          [](const Json& config) { return encode(NodeConfigAnswer{{config}}); });
}

void update_install(const ApiCall& call) {
  const auto mode = call.read([](const Field& body) { return body["mode"].text_or("update", 1, kMaxIdLength); });
  if (!mode) return;
  pass_on(recorded_as(call, "update", {{"mode", *mode}}), {{"type", "update_cs2"}, {"mode", *mode}},
          [](const Json& data) { return encode(InstallUpdate{{data["update_id"]}}); });
}

void check_build(const ApiCall& call) {
  pass_on(call, {{"type", "check_cs2_build"}}, [](const Json&) { return encode(BuildCheck()); });
}

void switch_image(const ApiCall& call) { pass_on_image(call, "update_cs2_image", "switch_image"); }
void update_node(const ApiCall& call) { pass_on_image(call, "update_agent", "self_update"); }

void reserve_slot(const ApiCall& call) {
  pass_on(recorded_as(call, "reserve_slot", {{"slotId", call.parts.front()}}),
          {{"type", "reserve_slot"}, {"slot_id", call.parts.front()}},
          [](const Json&) { return encode(ReservedSlot()); });
}

void delete_demo(const ApiCall& call) {
  pass_on(recorded_as(call, "delete_demo", {{"slotId", call.parts.front()}, {"fileName", call.parts.back()}}),
          {{"type", "delete_demo"}, {"slot_id", call.parts.front()}, {"file_name", call.parts.back()}},
          [](const Json&) { return encode(Deleted()); });
}

void stream_node_logs(const ApiCall& call) {
  const std::string launch = call.parameter("launch");
  const std::string update = call.parameter("update");
  if (launch.empty() && update.empty()) return stream_of_node(call, {{"kind", "agent"}});
  if (!wire::is_uuid(launch + update)) return call.refuse_input({"give launch or update, as a UUID in lower case"});
  stream_of_node(call, launch.empty() ? Json{{"kind", "cs2_update"}, {"update_id", update}}
                                      : Json{{"kind", "server"}, {"allocation_id", launch}});
}

void stream_node_resources(const ApiCall& call) { stream_of_node(call, {}); }

}  // namespace

void ask_node(const ApiCall& call, const wire::NodeId& node, const Json& frame, service::Answered answered,
              Millis timeout) {
  const auto reword = [answered = std::move(answered)](const wire::Reply& reply) {
    const ErrorCode code = reply ? ErrorCode() : reply.error().code;
    if (code == "offline") return answered(Error{"the node is not connected", code});
    if (code == "lost") return answered(Error{"the node has not answered, and may or may not have done it", code});
    answered(reply);
  };
  call.control.nodes.ask(call.app, node, frame, reword, timeout);
}

const planner::Node* find_node(const ApiCall& call) {
  const planner::Node* node = call.control.cache[call.app].find_node(wire::NodeId(call.id));
  if (node == nullptr) call.answer(service::not_found("node"));
  return node;
}

void add_node_routes(RouteTable& table) {
  using namespace shape;
  const Shape image = object({{"image", text(), required}, {"pull", boolean().with("default", true)}});
  const Shape settings = any_object().about(
      "Any of slots, pinned_ip, controller, auto_update, memory_mb and demo_upload, in the node protocol's words");
  const Shape mode = choice({"update", "verify", "reinstall"}).with("default", "update");
  table.add("listNodes", "GET", "nodes", may::kDeployOrRead, timed<list_nodes>).does("Every node").answers<NodeList>();
  table.add("getNode", "GET", "nodes/{nodeId}", may::kDeployOrRead, get_node)
      .does("One node, with all that it reports")
      .answers<WholeNode>();
  table.add("forgetNode", "DELETE", "nodes/{nodeId}", may::kManage, forget_node)
      .does("Forget a machine that has gone for good, and end its matches as lost")
      .answers<Deleted>()
      .refuses(409, "in_use: the node, or one of its servers, is connected");
  table.add("drainNode", "POST", "nodes/{nodeId}/drain", may::kManageOrNode, drain_node)
      .does("Move its servers away, once their matches have ended or by a deadline")
      .takes(Body::ours, object({{"deadlineSeconds", integer(0, wire::kLongestDeadline.count())}}).closed(), optional)
      .answers<Draining<true>>()
      .refuses(409, "unsupported_request: the node is too old for a deadline");
  table.add("undrainNode", "DELETE", "nodes/{nodeId}/drain", may::kManage, undrain_node)
      .does("Let it take servers again")
      .answers<Draining<false>>()
      .refuses(409, "node_unavailable: its cloud is taking it back");
  table.add("setNodeConfig", "PATCH", "nodes/{nodeId}/config", may::kDeploy, set_node_config)
      .does("Change the keys that are given, all or none")
      .takes(Body::ours, settings)
      .answers<NodeConfigAnswer>();
  table.add("updateInstall", "POST", "nodes/{nodeId}/update", may::kDeploy, update_install)
      .does("Begin to install or update its game")
      .takes(Body::ours, object({{"mode", mode}}), optional)
      .answers<InstallUpdate>();
  table.add("checkBuild", "POST", "nodes/{nodeId}/check-build", may::kDeploy, check_build)
      .does("Have it read the latest build now")
      .answers<BuildCheck>();
  table.add("switchImage", "POST", "nodes/{nodeId}/image", may::kDeploy, switch_image)
      .does("Begin to switch the image of its later launches")
      .takes(Body::ours, image)
      .answers<ImageChange>();
  table.add("updateNode", "POST", "nodes/{nodeId}/self-update", may::kDeploy, update_node)
      .does("Begin to replace its programs")
      .takes(Body::ours, image)
      .answers<ImageChange>();
  table.add("reserveSlot", "POST", "nodes/{nodeId}/slots/{slotId}/reserve", may::kDeployOrManage, reserve_slot)
      .does("Keep an idle slot from launches for 60 s")
      .answers<ReservedSlot>();
  table.add("deleteDemo", "DELETE", "nodes/{nodeId}/slots/{slotId}/demos/{fileName}", may::kManage, delete_demo)
      .does("Delete a demo")
      .answers<Deleted>();
  table.add("streamNodeLogs", "GET", "nodes/{nodeId}/logs", may::kRead, stream_node_logs)
      .does("Its own latest log lines, or a launch's or an update's")
      .replays(log_line())
      .query("launch", text(), "A launch's id")
      .query("update", text(), "An update's id");
  table.add("streamNodeResources", "GET", "nodes/{nodeId}/resources", may::kRead, stream_node_resources)
      .does("Its machine's latest resource ticks")
      .replays(resource_tick());
}

}  // namespace fleet::api
