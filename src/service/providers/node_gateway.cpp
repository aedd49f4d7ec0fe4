#include "service/providers/node_gateway.h"

#include "base/text.h"

namespace fleet::providers {

using service::Peer;

namespace {

constexpr size_t kMaxUnwrittenExits = 1024;

}  // namespace

NodeGateway::NodeGateway(service::Context& context, service::Switchboard& switchboard, Census& census)
    : context_(context), switchboard_(switchboard), census_(census), hang_ups_(context.scheduler) {
  switchboard.on_call_for_node([this](const service::Address& to, const Json& frame, const std::string& /*from*/,
                                      Peer::Replied replied) { answer(to, frame, std::move(replied)); });
  context.store.watch("node", [this](const Key& key, bool /*by_us*/) {
    Line* line = find(key.app, wire::NodeId(key.id));
    const scaler::Node* node = census_[key.app].find_node(wire::NodeId(key.id));
    const bool is_stored = line != nullptr && node != nullptr && node->record.connection == line->record.connection;
    if (line != nullptr && line->is_welcomed && !is_stored) line->peer->close("resync");  // It has a newer socket.
  });
  context.store.watch("deployment", [this](const Key& key, bool /*by_us*/) {
    for (auto& [id, line] : lines_) {
      if (line.app == key.app && line.is_welcomed) name_builds(line);
    }
  });
  context.store.on_available([this] { write_hang_ups(); });
}

NodeGateway::Line* NodeGateway::find(LineId id) {
  const auto found = lines_.find(id);
  return found == lines_.end() ? nullptr : &found->second;
}

NodeGateway::Line* NodeGateway::find(const std::string& app, const wire::NodeId& node) {
  const auto found = admitted_.find({app, node});
  return found == admitted_.end() ? nullptr : find(found->second);
}

void NodeGateway::accept(const std::string& app, std::unique_ptr<MessageSocket> socket, service::Origin origin) {
  const LineId id = ++last_line_;
  const auto report = [this, id](const Json& frame) {
    Line& line = lines_.at(id);
    if (!line.is_welcomed) return;
    if (const Result<> taken = take_report(line, frame); !taken) {
      context_.note({Level::warn, cat("the node ", line.app, "/", line.node, " sent a bad ", frame["type"].text(), ": ",
                                      taken.error().message)});
      return line.peer->close("resync");
    }
    publish(id);
  };
  Peer::Events events{[this, id](const Json& frame) { greet(id, frame); }, report,
                      [this, id](const std::string& why) { hang_up(id, why); }};
  lines_[id] = {app, std::move(origin),
                std::make_unique<Peer>(context_.scheduler, Peer::kNode, std::move(socket), std::move(events))};
}

void NodeGateway::greet(LineId id, const Json& frame) {
  Line& line = lines_.at(id);
  if (frame["fleet"].is_null()) {
    return line.peer->refuse_hello("this controller runs deployments, which takes fleet-node");
  }
  const auto hello = read_json(frame, wire::read_node_hello);
  if (!hello) return line.peer->refuse_hello(hello.error().message);
  const scaler::Fleet& fleet = census_[line.app];
  const scaler::Node* known = fleet.find_node(hello->id);
  if (known == nullptr && fleet.nodes().size() >= kMaxNodes) return line.peer->close("rate_limited");
  if (known == nullptr || known->record.instance_id == hello->instance_id) return admit(id, *hello);

  // Another run has this id, perhaps on another machine. It keeps it for as long as it answers.
  const auto decide = [this, id, hello = *hello](const wire::Reply& pong) {
    if (!pong) return admit(id, hello);
    if (const Line* rival = find(id)) rival->peer->close("node_connected");
  };
  ask(line.app, hello->id, {{"type", service::Gateway::kPing}}, decide, service::Gateway::kRivalPatience);
}

void NodeGateway::admit(LineId id, const wire::NodeHello& hello) {
  Line* line = find(id);
  if (line == nullptr) return;
  if (const Line* earlier = find(line->app, hello.id)) earlier->peer->close("resync");
  admitted_[{line->app, hello.id}] = id;
  line->node = hello.id;
  line->record = {.instance_id = hello.instance_id,
                  .version = hello.version,
                  .location = hello.location,
                  .address = hello.address.empty() ? line->origin.address : hello.address,
                  .status = hello.status,
                  .owner = context_.store.instance(),
                  .connection = context_.random.uuid()};
  for (const wire::SlotStatus& slot : hello.slots) std::ignore = take_slot(*line, slot);
  line->exits = hello.exits;
  line->is_ahead = true;
  publish(id);
}

void NodeGateway::welcome(LineId id, Line& line) {
  line.is_welcomed = true;
  line.peer->send({{"type", "welcome"}});
  context_.note({Level::info, cat("the node ", line.app, "/", line.node, " connected from ", line.origin.address,
                                  " with token ", line.origin.token_name)});
  name_builds(line);
  publish(id);
}

Result<> NodeGateway::take_slot(Line& line, const wire::SlotStatus& slot) {
  if (line.usable.size() >= wire::kMaxSlots && !line.usable.contains(slot.id)) {
    return Error{cat("it has more than ", wire::kMaxSlots, " slots")};
  }
  line.usable[slot.id] = !slot.reserved;
  line.record.capacity = std::ranges::count_if(line.usable, [](const auto& one) { return one.second; });
  line.record.occupied.erase(slot.id);
  if (slot.state != wire::SlotState::idle) line.record.occupied[slot.id] = slot;
  return {};
}

Result<> NodeGateway::take_report(Line& line, const Json& frame) {
  const std::string& type = frame["type"].text();
  if (type == "slot_status") {
    const auto slot = read_json(frame, wire::read_slot_status);
    line.is_ahead = true;
    return slot ? take_slot(line, *slot) : slot.error();
  }
  if (type == "node_status") {
    const auto status = read_json(frame, wire::read_node_status);
    if (!status) return status.error();
    line.record.status = *status;
    line.is_ahead = true;
  } else if (type == "server_exited") {
    const auto exit = read_json(frame, wire::read_launch_exit);
    if (!exit) return exit.error();
    // With its end, or its slot would seem to hold a stray.
    std::erase_if(line.record.occupied, [&](const auto& one) { return one.second.launch == exit->launch; });
    if (line.exits.size() < kMaxUnwrittenExits) line.exits.push_back(*exit);
    line.is_ahead = true;
  }
  return {};
}

// One write at a time, with all that has been heard by then.
void NodeGateway::publish(LineId id) {
  Line& line = lines_.at(id);
  if (line.is_writing || !std::exchange(line.is_ahead, false)) return;
  line.is_writing = true;
  const Key key = Census::node_key(line.app, line.node);
  Transaction writes;
  writes.expect(key, context_.store.revision(key)).put(key, to_json(line.record));
  for (const wire::LaunchExit& exit : line.exits) {
    const scaler::Member* member = census_[line.app].find(exit.launch);
    if (member == nullptr || member->launch.node != line.node) continue;
    scaler::Launch launch = member->launch;
    launch.end(exit, context_.now());
    if (launch.failure != member->launch.failure) context_.note(news_of(line.app, launch));
    census_.add_write(line.app, launch, writes);
  }
  context_.store.commit(std::move(writes),
                        [this, id, exits = line.exits.size()](Outcome outcome) { published(id, exits, outcome); });
}

void NodeGateway::published(LineId id, size_t exits, Outcome outcome) {
  Line* line = find(id);
  if (line == nullptr) return write_hang_ups();
  if (outcome == Outcome::unavailable) return line->peer->close("resync");  // Its next hello has everything.
  line->is_writing = false;
  if (outcome == Outcome::conflict) {
    line->is_ahead = true;
    return publish(id);
  }
  line->exits.erase(line->exits.begin(), line->exits.begin() + static_cast<ptrdiff_t>(exits));
  line->is_welcomed ? publish(id) : welcome(id, *line);
}

void NodeGateway::hang_up(LineId id, const std::string& why) {
  const auto gone = lines_.extract(id);
  const Line& line = gone.mapped();
  if (line.node.empty()) return;
  admitted_.erase({line.app, line.node});
  if (line.is_welcomed) {
    context_.note({Level::info, cat("the node ", line.app, "/", line.node, " disconnected: ", why)});
  }
  hang_ups_.after(0ms, [this] { write_hang_ups(); });
}

// Of each node that the store says is ours, and is not.
void NodeGateway::write_hang_ups() {
  if (!context_.store.available()) return;
  for (const auto& [app, fleet] : census_.all()) {
    for (const auto& [id, node] : fleet.nodes()) {
      if (!node.connected() || node.record.owner != context_.store.instance() || admitted_.contains({app, id})) {
        continue;
      }
      scaler::NodeRecord record = node.record;
      record.hung_up_at = context_.now();
      const Key key = Census::node_key(app, id);
      context_.store.commit(Transaction().expect(key, context_.store.revision(key)).put(key, to_json(record)),
                            [this](Outcome outcome) {
                              if (outcome == Outcome::conflict) hang_ups_.after(0ms, [this] { write_hang_ups(); });
                            });
    }
  }
}

// The build that a rollback would need stays too.
void NodeGateway::name_builds(Line& line) {
  std::set<std::string> hashes;
  for (const auto& [name, group] : census_[line.app].groups()) {
    if (!group.deployment) continue;
    for (const scaler::Revision* revision :
         {group.deployment->find(group.deployment->target), group.deployment->fallback()}) {
      if (revision != nullptr && !revision->recipe.build.sha256.empty()) hashes.insert(revision->recipe.build.sha256);
    }
  }
  if (std::exchange(line.builds, hashes) == hashes) return;
  line.peer->request({{"type", "keep_builds"}, {"sha256", Json::Array(hashes.begin(), hashes.end())}}, nullptr);
}

void NodeGateway::ask(const std::string& app, const wire::NodeId& node, const Json& frame, Peer::Replied replied,
                      Millis patience) {
  const scaler::Node* known = census_[app].find_node(node);
  switchboard_.ask_node(known != nullptr && known->connected() ? known->record.owner : "", {app, ServerId(node.str())},
                        frame, std::move(replied), patience);
}

void NodeGateway::answer(const service::Address& to, const Json& frame, Peer::Replied replied) {
  Line* line = find(to.app, wire::NodeId(to.server.str()));
  if (line == nullptr || !line->is_welcomed) return replied(service::offline());
  frame["type"] == service::Gateway::kPing ? line->peer->ping(std::move(replied))
                                           : line->peer->request(frame, std::move(replied));
}

void NodeGateway::close_where(const std::function<bool(const std::string&, const std::string&)>& unwanted,
                              const std::string& reason, MessageSocket::Code code) {
  std::vector<LineId> ids;
  for (const auto& [id, line] : lines_) {
    if (unwanted(line.app, line.origin.credential)) ids.push_back(id);
  }
  for (const LineId id : ids) {
    if (const Line* line = find(id)) line->peer->close(reason, code);
  }
}

}  // namespace fleet::providers
