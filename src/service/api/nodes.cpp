// Nodes and their upkeep. A node judges what it is asked, so its requests and replies keep the protocol's words.

#include <algorithm>

#include "base/text.h"
#include "service/api/handlers.h"
#include "service/api/streams.h"

namespace fleet::api {

namespace {

Json describe_node(const planner::FleetState& fleet, const planner::Node& node) {
  const planner::NodeRecord& record = node.record;
  const auto is_in_use = [&](const ServerId& id) { return fleet.find(id)->report.in_use; };
  wire::ByName<int64_t> builds;
  for (const ServerId& id : node.servers) {
    const wire::Role& role = fleet.find(id)->launch.role;
    const planner::Deployment* deployment = fleet.find_deployment(role.deployment);
    const planner::Revision* revision = deployment != nullptr ? deployment->find(role.revision) : nullptr;
    ++builds[revision != nullptr ? cat(role.deployment, " ", revision->server_template.version) : role.deployment];
  }
  return {{"nodeId", node.id},
          {"connected", node.connected()},
          {"draining", node.draining},
          {"location", Json::or_null(record.location)},
          {"address", Json::or_null(record.address)},
          {"version", Json::or_null(record.version)},
          {"slots", record.capacity},
          {"servers", node.load()},
          {"inUse", std::ranges::count_if(node.servers, is_in_use) +
                        std::ranges::count_if(node.strays, &wire::SlotStatus::holds_run)},
          {"unavailable", Json::or_null(record.status.unavailable)},
          {"builds", builds},
          {"downloads", record.status.downloads}};
}

void set_draining(const ApiCall& call, bool draining) {
  call.control.deployments.set_draining(
      call.app, wire::NodeId(call.id), draining,
      [answer = call.answerer(), id = call.id, draining](const Result<>& outcome) {
        answer(outcome ? Result<Json>(Json{{"nodeId", id}, {"draining", draining}}) : outcome.error());
      });
}

void pass_on(const ApiCall& call, const Json& frame, const std::function<Json(const Json& data)>& describe) {
  if (find_node(call) == nullptr) return;
  ask_node(call, wire::NodeId(call.id), frame, [answer = call.answerer(), describe](const Result<Json>& reply) {
    answer(reply ? describe(*reply) : reply);
  });
}

void pass_on_image(const ApiCall& call, std::string_view type) {
  const auto frame = call.read([&](const Field& body) {
    return Json{{"type", type}, {"image", body["image"].text(1, 255)}, {"pull", body["pull"].boolean_or(true)}};
  });
  if (frame) {
    pass_on(call, *frame, [](const Json& data) { return Json{{"image", data["image"]}, {"step", data["step"]}}; });
  }
}

void stream_of_node(const ApiCall& call, const Json& source) {
  const planner::Node* node = find_node(call);
  if (node == nullptr) return;
  if (!node->connected()) return call.answer(Error{"the node is not connected", "offline"});
  call.discovery.streams.open(call, nodes::NodeGateway::address_of(call.app, node->id), source);
}

}  // namespace

void ask_node(const ApiCall& call, const wire::NodeId& node, const Json& frame, service::Answered answered,
              Millis timeout) {
  const auto reword = [answered = std::move(answered)](const wire::Reply& reply) {
    const std::string code = reply ? "" : reply.error().code;
    answered(code == "offline" ? Error{"the node is not connected", code}
             : code == "lost"  ? Error{"the node has not answered, and may or may not have done it", code}
                               : reply);
  };
  call.control.nodes.ask(call.app, node, frame, reword, timeout);
}

const planner::Node* find_node(const ApiCall& call) {
  const planner::Node* node = call.control.cache[call.app].find_node(wire::NodeId(call.id));
  if (node == nullptr) call.answer(service::not_found("node"));
  return node;
}

void list_nodes(const ApiCall& call) {
  const planner::FleetState& fleet = call.control.cache[call.app];
  call.answer(Json{
      {"nodes", Json::array_of(fleet.nodes(), [&](const auto& one) { return describe_node(fleet, one.second); })}});
}

void get_node(const ApiCall& call) {
  const planner::Node* node = find_node(call);
  if (node == nullptr) return;
  call.control.nodes.ask(
      call.app, node->id, {{"type", nodes::NodeGateway::kDescribe}},
      [answer = call.answerer(), known = describe_node(call.control.cache[call.app], *node)](
          const wire::Reply& report) { answer(Json(known).add("report", report ? *report : Json())); });
}

void drain_node(const ApiCall& call) { set_draining(call, true); }
void undrain_node(const ApiCall& call) { set_draining(call, false); }

void set_node_config(const ApiCall& call) {
  // The protocol passes over a key that it does not know, which would hide a misspelling.
  const auto frame = read_json(call.body, [](const Field& body) {
    body.allow_only({"slots", "pinned_ip", "controller", "auto_update", "memory_mb", "demo_upload"});
    // A reported config can be sent back, so the keys that only a report has are known too.
    for (const Field& slot : body["slots"].items(wire::kMaxSlots)) {
      slot.allow_only({"id", "port", "tv_port", "gslt", "gslt_hint"});
    }
    body["controller"].allow_only({"host", "tls", "socket_path", "events_path"});
    body["demo_upload"].allow_only({"url", "header", "limit_mbit"});
    body["demo_upload"]["header"].allow_only({"name", "value", "value_sha256"});
    return Json{{"type", "set_config"}, {"config", body.json()}};
  });
  if (!frame) return call.refuse_input(frame.error());
  pass_on(call, *frame, [](const Json& config) { return Json{{"config", config}}; });
}

void update_install(const ApiCall& call) {
  const auto mode = call.read([](const Field& body) { return body["mode"].text_or("update", 1, kMaxIdLength); });
  if (!mode) return;
  pass_on(call, {{"type", "update_cs2"}, {"mode", *mode}},
          [](const Json& data) { return Json{{"updateId", data["update_id"]}}; });
}

void check_build(const ApiCall& call) {
  pass_on(call, {{"type", "check_cs2_build"}}, [](const Json&) { return Json{{"asked", true}}; });
}

void switch_image(const ApiCall& call) { pass_on_image(call, "update_cs2_image"); }
void update_node(const ApiCall& call) { pass_on_image(call, "update_agent"); }

void reserve_slot(const ApiCall& call) {
  pass_on(call, {{"type", "reserve_slot"}, {"slot_id", call.parts.front()}},
          [](const Json&) { return Json{{"reserved", true}}; });
}

void delete_demo(const ApiCall& call) {
  pass_on(call, {{"type", "delete_demo"}, {"slot_id", call.parts.front()}, {"file_name", call.parts.back()}},
          [](const Json&) { return Json{{"deleted", true}}; });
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

}  // namespace fleet::api
