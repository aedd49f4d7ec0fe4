#include "service/providers/nodes/node_gateway.h"

#include "base/text.h"
#include "service/providers/nodes/wanted_builds.h"

namespace fleet::nodes {

using wire::Peer;

namespace {

constexpr Millis kRestatePeriod = 24h;  // Or the record of a quiet run would expire under it.

bool lists(const wire::NodeStatus& status, const ServerId& finisher) {
  return std::ranges::any_of(status.finishers, [&](const wire::Finisher& one) { return one.role.server == finisher; });
}

void pass_on(const std::vector<Task>& replies) {
  for (const Task& reply : replies) reply();
}

}  // namespace

NodeGateway::NodeGateway(service::Context& context, service::RequestRouter& router, service::RollCall& roll_call,
                         DeploymentCache& cache, GameRuns& runs, deployments::DisruptionWatch& disruptions)
    : context_(context),
      router_(router),
      roll_call_(roll_call),
      cache_(cache),
      runs_(runs),
      disruptions_(disruptions),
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
  const auto name_builds_to_all = [this](const Key& key) {
    for (auto& [id, connection] : connections_.all()) {
      if (connection.address.app == key.app && connection.is_welcomed) name_builds(connection);
    }
  };
  schema::kDeployments.watch(context.store, name_builds_to_all);
  schema::kDrains.watch(context.store, name_builds_to_all);
  schema::kDrains.watch(context.store, [this](const Key& key) { tell_deadline(key); });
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
  Transaction writes;
  schema::kNodes.put(if_unchanged(context_.store, key, writes), key, connection.reports->record());
  if (!connection.is_welcomed) add_arrival(connection, writes);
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
    if (replica != nullptr) add_exit(connection, *replica, exit, writes);
  }
  add_finished(connection, writes);
  for (const auto& [launch, fields] : changes.runs) {
    runs_.add_write(connection.address.app, connection.node, launch, fields, writes);
  }
}

// A copy of a machine's disk reports the end of launches that run on in the original.
bool NodeGateway::was_here_under_another_id(const Connection& connection, const planner::Replica& replica) {
  const planner::Node* node = cache_[connection.address.app].find_node(replica.launch.node);
  if (node == nullptr || node->connected() || replica.report.connected()) return false;
  return node->id == connection.last_id || node->record.owner.empty();
}

void NodeGateway::add_exit(const Connection& connection, const planner::Replica& replica, const wire::LaunchExit& exit,
                           Transaction& writes) {
  if (replica.launch.node != connection.node && !was_here_under_another_id(connection, replica)) return;

  const wire::NodeStatus& status = connection.reports->record().status;
  planner::Launch launch = replica.launch;
  launch.end(exit, context_.now());
  if (launch.failure != replica.launch.failure) {
    if (!status.unavailable.empty()) launch.excuse();
    context_.note(cache_.news_of(connection.address.app, launch));
  }
  cache_.add_write(connection.address.app, launch, writes, lists(status, launch.role.server));
}

// A finisher that has had its connection has said goodbye. One that has not leaves its server's record behind.
void NodeGateway::add_finished(const Connection& connection, Transaction& writes) {
  const planner::FleetState& fleet = cache_[connection.address.app];
  const planner::Node* stored = fleet.find_node(connection.node);
  if (stored == nullptr) return;

  for (const wire::Finisher& one : stored->record.status.finishers) {
    const ServerId& id = one.role.server;
    if (lists(connection.reports->record().status, id) || fleet.find(id) != nullptr) continue;
    if (planner::is_name_of_a_launch(one.role)) cache_.add_server_removal(connection.address.app, id, writes);
  }
}

void NodeGateway::published(ConnectionId id, NodeReports::Changes changes, Outcome outcome) {
  Connection* connection = connections_.find(id);
  if (connection == nullptr) return write_hang_ups();
  if (outcome == Outcome::unavailable) return connection->peer->close("resync");  // Its next hello has everything.
  connection->is_writing = false;
  if (outcome == Outcome::committed && !connection->is_welcomed) return welcome(*connection);
  if (outcome == Outcome::conflict) {
    connection->reports->put_back(std::move(changes));
  } else if (!changes.exits.empty()) {
    const auto id_of = [](const wire::LaunchExit& exit) { return Json(exit.launch); };
    connection->peer->send({{"type", wire::kExitsKept}, {"allocation_ids", Json::array_of(changes.exits, id_of)}});
  }
  publish(*connection);
}

// Its agents are asked, and not judged with it: they serve on while only the node is stuck.
void NodeGateway::take_hearing(Connection& connection, wire::Hearing hearing) {
  if (!connection.reports) return;
  if (hearing == wire::Hearing::overdue) return ping_agents_of(connection.address.app, connection.node);
  const bool is_silent = hearing == wire::Hearing::silent;
  note(Level::info, connection, is_silent ? "has fallen silent" : "answers again");
  connection.reports->set_silent_since(is_silent ? context_.now() : kNever);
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

void NodeGateway::name_builds(Connection& connection) {
  Json frame = keep_builds_frame(cache_[connection.address.app], connection.node, context_.now());
  if (connection.builds == frame) return;
  connection.builds = std::move(frame);
  connection.peer->request(connection.builds, nullptr);
}

// One that has long passed is from an older store, or the node has been away, so nobody expects it to end a match now.
Time NodeGateway::deadline_of(const Connection& connection) {
  const auto drain =
      schema::kDrains.get(context_.store, schema::kDrains.key(connection.address.app, connection.node.str()));
  return drain && drain->deadline > context_.now() - 1min ? drain->deadline : kNever;
}

void NodeGateway::tell_deadline(const Key& drain) {
  Connection* connection = connections_.find_current(address_of(drain.app, wire::NodeId(drain.id)));
  if (connection == nullptr || !connection->is_welcomed) return;
  const Time deadline = deadline_of(*connection);
  if (std::exchange(connection->deadline, deadline) == deadline) return;
  connection->peer->request(Json{{"type", "set_deadline"}}.merge(wire::deadline_fields(deadline, context_.now())),
                            nullptr);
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
