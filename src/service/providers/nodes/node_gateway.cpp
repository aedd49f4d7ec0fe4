#include "service/providers/nodes/node_gateway.h"

#include "base/text.h"

namespace fleet::nodes {

using wire::Peer;

namespace {

constexpr Millis kRestatePeriod = 24h;  // Or the record of a quiet run would expire under it.

void pass_on(const std::vector<Task>& replies) {
  for (const Task& reply : replies) reply();
}

}  // namespace

NodeGateway::NodeGateway(service::Context& context, service::RequestRouter& router, service::RollCall& roll_call,
                         DeploymentCache& cache, GameRuns& runs)
    : context_(context),
      router_(router),
      roll_call_(roll_call),
      cache_(cache),
      runs_(runs),
      connections_(context, router, Peer::kNode,
                   {.hello = std::bind_front(&NodeGateway::greet, this),
                    .report = std::bind_front(&NodeGateway::take_report, this),
                    .current_closed = std::bind_front(&NodeGateway::hang_up, this),
                    .hearing = std::bind_front(&NodeGateway::take_hearing, this)}),
      hang_ups_(context.scheduler),
      daily_(context.scheduler) {
  router.serve_nodes(
      [this](const service::PeerAddress& address) {
        const planner::Node* node = cache_[address.app].find_node(wire::NodeId(address.server.str()));
        return node == nullptr ? std::nullopt : std::optional(node->connected() ? node->record.owner : "");
      },
      std::bind_front(&NodeGateway::answer, this));
  schema::kNodes.watch(context.store, [this](const Key& key) {
    Connection* connection = connections_.find_current(address_of(key.app, wire::NodeId(key.id)));
    if (connection == nullptr || !connection->is_welcomed) return;
    const planner::Node* node = cache_[key.app].find_node(wire::NodeId(key.id));
    const bool is_stored = node != nullptr && node->record.connection == connection->reports->record().connection;
    if (!is_stored) connection->peer->close("resync");  // It has a newer socket.
  });
  schema::kDeployments.watch(context.store, [this](const Key& key) {
    for (auto& [id, connection] : connections_.all()) {
      if (connection.address.app == key.app && connection.is_welcomed) name_builds(connection);
    }
  });
  context.store.on_available([this] { write_hang_ups(); });
  daily_.every(kRestatePeriod, [this] {
    for (auto& [id, connection] : connections_.all()) {
      if (!connection.reports) continue;
      connection.reports->restate_runs();
      publish(connection);
    }
  });
}

void NodeGateway::note(Level level, const Connection& connection, std::string_view text) const {
  context_.note({level, cat("the node ", connection.address.app, "/", connection.node, " ", text)});
}

void NodeGateway::greet(Connection& connection, const Json& frame) {
  if (frame["fleet"].is_null()) {
    return connection.peer->refuse_hello("this controller runs deployments, which takes fleet-node");
  }
  const auto hello = read_json(frame, wire::read_node_hello);
  if (!hello) return connection.peer->refuse_hello(hello.error().message);
  const planner::FleetState& fleet = cache_[connection.address.app];
  const planner::Node* known = fleet.find_node(hello->id);
  if (known == nullptr && fleet.nodes().size() >= kMaxNodes) return connection.peer->close("rate_limited");
  connection.node = hello->id;
  connection.address = address_of(connection.address.app, hello->id);
  const Task admit_it = [this, id = connection.id, hello = *hello, frame] { admit(id, hello, frame); };
  if (known == nullptr || known->record.instance_id == hello->instance_id) return admit_it();
  connections_.admit_unless_rival_answers(connection, admit_it);
}

void NodeGateway::admit(ConnectionId id, const wire::NodeHello& hello, const Json& frame) {
  Connection* connection = connections_.find(id);
  if (connection == nullptr) return;
  if (const Connection* earlier = connections_.find_current(connection->address)) earlier->peer->close("resync");
  connections_.make_current(*connection);
  connection->reports.emplace(hello, frame,
                              planner::NodeRecord{.address = connection->origin.address,
                                                  .owner = context_.store.instance(),
                                                  .connection = context_.random.uuid(),
                                                  .credential = connection->origin.credential});
  publish(*connection);
}

void NodeGateway::welcome(Connection& connection) {
  connection.is_welcomed = true;
  connection.peer->send({{"type", "welcome"}});
  note(Level::info, connection,
       cat("connected from ", connection.origin.address, " with token ", connection.origin.token_name));
  name_builds(connection);
  read_new_matches(connection);
  publish(connection);
}

void NodeGateway::take_report(Connection& connection, const Json& frame) {
  const std::string& type = frame["type"].text();
  if (!connection.is_welcomed) return;
  if (type == "log_batch" || type == "log_index" || type == "resource_batch") {
    return connections_.relay_to_subscribers(connection, frame);
  }
  if (const Result<> taken = connection.reports->take(frame); !taken) {
    note(Level::warn, connection, cat("sent a bad ", type, ": ", taken.error().message));
    return connection.peer->close("resync");
  }
  read_new_matches(connection);
  publish(connection);
}

// A phase or score is sent once, and is lost if either socket is down.
void NodeGateway::read_new_matches(Connection& connection) {
  for (const wire::LaunchId& launch : connection.reports->take_new_matches()) {
    connection.peer->request({{"type", "get_server_status"}, {"allocation_id", launch}},
                             [this, &connection, launch](const wire::Reply& state) {
                               if (!state) return;  // Its connection may have gone.
                               connection.reports->take_match(launch, (*state)["match"]);
                               publish(connection);
                             });
  }
}

// One write at a time, with all that has been heard by then. The replies that came with it are passed on after it.
void NodeGateway::publish(Connection& connection) {
  if (connection.is_writing) return;
  const std::vector<Task> replies = std::exchange(connection.held_replies, {});
  const auto changes = connection.reports->take_changes();
  if (!changes) return pass_on(replies);
  connection.is_writing = true;
  const Key key = schema::kNodes.key(connection.address.app, connection.node.str());
  planner::NodeRecord record = connection.reports->record();
  record.hung_up_at = connection.silent_since;
  Transaction writes;
  schema::kNodes.put(if_unchanged(context_.store, key, writes), key, record);
  add_writes(connection, *changes, writes);
  context_.store.commit(std::move(writes), [this, id = connection.id, changes, replies](Outcome outcome) {
    pass_on(replies);
    published(id, *changes, outcome);
  });
}

void NodeGateway::add_writes(const Connection& connection, NodeReports::Changes changes, Transaction& writes) {
  for (const wire::LaunchExit& exit : changes.exits) {
    const planner::Replica* replica = cache_[connection.address.app].find(exit.launch);
    if (replica == nullptr) changes.runs[exit.launch].merge(GameRuns::fields_of(exit));
    if (replica == nullptr || replica->launch.node != connection.node) continue;
    planner::Launch launch = replica->launch;
    launch.end(exit, context_.now());
    if (launch.failure != replica->launch.failure) context_.note(cache_.news_of(connection.address.app, launch));
    cache_.add_write(connection.address.app, launch, writes);
  }
  for (const auto& [launch, fields] : changes.runs) {
    runs_.add_write(connection.address.app, connection.node, launch, fields, writes);
  }
}

void NodeGateway::published(ConnectionId id, NodeReports::Changes changes, Outcome outcome) {
  Connection* connection = connections_.find(id);
  if (connection == nullptr) return write_hang_ups();
  if (outcome == Outcome::unavailable) return connection->peer->close("resync");  // Its next hello has everything.
  connection->is_writing = false;
  if (outcome == Outcome::committed && !connection->is_welcomed) return welcome(*connection);
  if (outcome == Outcome::conflict) connection->reports->put_back(std::move(changes));
  publish(*connection);
}

// Its agents are asked, and not judged with it: they serve on while only the node is stuck.
void NodeGateway::take_hearing(Connection& connection, wire::Hearing hearing) {
  if (!connection.reports) return;
  if (hearing == wire::Hearing::overdue) {
    return roll_call_.suspect_machine(connection.address.app, connection.node.str());
  }
  const bool is_silent = hearing == wire::Hearing::silent;
  note(Level::info, connection, is_silent ? "has fallen silent" : "answers again");
  connection.silent_since = is_silent ? context_.now() : kNever;
  connection.reports->put_back({});  // So that the record counts as changed.
  publish(connection);
}

void NodeGateway::hang_up(const Connection& connection, const std::string& why) {
  if (connection.is_welcomed) note(Level::info, connection, "disconnected: " + why);
  pass_on(connection.held_replies);
  hang_ups_.after(0ms, [this] { write_hang_ups(); });
}

// Of each node that the store says is ours, and is not.
void NodeGateway::write_hang_ups() {
  if (!context_.store.available()) return;
  for (const auto& [app, fleet] : cache_.all()) {
    for (const auto& [id, node] : fleet.nodes()) {
      if (!node.connected() || node.record.owner != context_.store.instance() ||
          connections_.has_current(address_of(app, id))) {
        continue;
      }
      planner::NodeRecord record = node.record;
      record.hung_up_at = context_.now();
      const Key key = schema::kNodes.key(app, id.str());
      Transaction writes;
      schema::kNodes.put(if_unchanged(context_.store, key, writes), key, record);
      context_.store.commit(std::move(writes), [this](Outcome outcome) {
        if (outcome == Outcome::conflict) hang_ups_.after(0ms, [this] { write_hang_ups(); });
      });
    }
  }
}

// The build that a rollback would need stays too.
void NodeGateway::name_builds(Connection& connection) {
  std::set<std::string> hashes;
  for (const auto& [name, group] : cache_[connection.address.app].groups()) {
    if (!group.deployment) continue;
    for (const planner::Revision* revision :
         {group.deployment->find(group.deployment->target), group.deployment->fallback()}) {
      if (revision != nullptr && !revision->server_template.build.sha256.empty()) {
        hashes.insert(revision->server_template.build.sha256);
      }
    }
  }
  if (connection.builds == hashes) return;
  connection.builds = hashes;
  connection.peer->request({{"type", "keep_builds"}, {"sha256", Json::Array(hashes.begin(), hashes.end())}}, nullptr);
}

void NodeGateway::answer(const service::PeerAddress& to, const Json& frame, const std::string& from,
                         Peer::Replied replied) {
  Connection* connection = connections_.find_current(to);
  if (connection == nullptr || !connection->is_welcomed) return replied(wire::offline());
  const std::string& type = frame["type"].text();
  if (connections_.handle(*connection, frame, from, replied)) return;
  if (type == kDescribe) return replied(connection->reports->describe());
  if (type == "check_cs2_build") {
    connection->peer->send(frame);
    return replied({});
  }
  const bool sets_config = type == "set_config";
  connection->peer->request(frame, [this, id = connection->id, sets_config, replied](const wire::Reply& reply) {
    Connection* asked = connections_.find(id);
    if (asked == nullptr) return replied(reply);
    if (sets_config && reply) asked->reports->take_config(*reply);
    asked->held_replies.emplace_back([replied, reply] { replied(reply); });
    publish(*asked);
  });
}

}  // namespace fleet::nodes
