#include "support/model_node.h"

#include <algorithm>

namespace fleet::test {

void ModelNode::Peer::send(const Json& frame) {
  socket->send(frame.dump());
  world->run_for(0ms);
}

std::vector<Json> ModelNode::Peer::of(std::string_view type) const {
  std::vector<Json> found;
  std::ranges::copy_if(frames, std::back_inserter(found), [&](const Json& frame) { return frame["type"] == type; });
  return found;
}

ModelNode::ModelNode(bool has_commands) {
  job_runner.has_commands = has_commands;
  const auto dial = [this](const std::function<void(Dialled)>& done) {
    dials.push_back(world.now());
    process_.post([this, done] {
      if (!is_reachable) return done({.problem = "unreachable"});
      if (!knows_token) return done({.status = 401});
      done({connect(controllers.emplace_back())});
      controller().socket->send(R"({"type": "welcome"})");
    });
  };
  const PortRange ports{7000, 7009};
  node::NodeLink::Host host{
      .identity = {wire::NodeId("n1"), "run", "1"},
      .config = {.slots = node::even_slots(2, ports), .controller = {"controller"}, .auto_update = has_commands},
      .supply = {ports},
      .dial = dial,
      .note = [](const LogEntry&) {}};
  node::ankor::Extension::Host ankor_host{
      .note = host.note,
      .new_run = [] { return node::RunRecord{.key = "key", .has_plugin = true}; },
      .delete_demo = [](const auto&, const auto&, const auto& respond) { respond(Error{"none", "unknown_demo"}); }};
  link_.emplace(process_, static_cast<Machine&>(*this), node::State(), std::move(host), 1);
  link_->start(ankor_.emplace(process_, *link_, job_runner, journal, std::move(ankor_host), 2));
  job_runner.finish(node::ankor::JobKind::read_version, {.last_lines = {"5"}});
  world.run_for(0ms);
}

std::unique_ptr<MessageSocket> ModelNode::connect(Peer& peer) {
  peer.world = &world;
  peer.wire = std::make_shared<Wire>(world, [] { return 0ms; });
  peer.socket = peer.wire->end(1);
  // Whatever the node sends must be JSON: the Result throws if it is not.
  peer.socket->start(
      {[&peer](std::string_view text) { peer.frames.push_back(*Json::parse(text, 2 * Json::kMaxEnvelopeDepth)); },
       [](bool) {}, [&peer](uint16_t, const std::string&) { peer.is_closed = true; }});
  return peer.wire->end(0);
}

Json ModelNode::ask(Json request) {
  const std::string id = random_.uuid();
  controller().send(request.set("id", id));
  return Json(controller().frames).find("reply_to", id);
}

wire::LaunchId ModelNode::launch(const Json& more) {
  wire::LaunchId id(random_.uuid());
  const Json launch = Json{{"max_players", 2}, {"map_name", "dm1"}}.merge(more);
  ask({{"type", "start_server"}, {"allocation_id", id}, {"launch", launch}});
  return id;
}

ModelNode::Peer& ModelNode::connect_plugin(const wire::LaunchId& id) {
  ankor_->game(id)->accept_plugin(connect(plugins_.emplace_back()));
  world.run_for(0ms);
  return plugins_.back();
}

void ModelNode::fetch(const wire::Build& /*build*/, std::function<void(const Result<>&)> done) {
  process_.post([done] { done({}); });
}

void ModelNode::terminate(const node::SlotOccupant& occupant, bool /*by_force*/) {
  process_.post([this, id = occupant.id] {
    if (const auto ended = watched_.extract(id)) ended.mapped()({ExitStatus{0}});
  });
}

}  // namespace fleet::test
