#include "service/providers/nodes/node_gateway.h"

#include "base/text.h"

namespace fleet::nodes {

using wire::Peer;

namespace {

constexpr Millis kRestatePeriod = 24h;  // Or the record of a quiet run would expire under it.

}  // namespace

NodeGateway::NodeGateway(service::Context& context, service::RequestRouter& router, DeploymentCache& cache,
                         GameRuns& runs)
    : context_(context),
      router_(router),
      cache_(cache),
      runs_(runs),
      hang_ups_(context.scheduler),
      daily_(context.scheduler) {
  router.serve_nodes(
      [this](const service::PeerAddress& address) {
        const planner::Node* node = cache_[address.app].find_node(wire::NodeId(address.server.str()));
        return node == nullptr ? std::nullopt : std::optional(node->connected() ? node->record.owner : "");
      },
      [this](const service::PeerAddress& to, const Json& frame, const std::string& from, Peer::Replied replied) {
        answer(to, frame, from, std::move(replied));
      });
  context.store.watch("node", [this](const Key& key, bool /*by_us*/) {
    Connection* connection = find(key.app, wire::NodeId(key.id));
    const planner::Node* node = cache_[key.app].find_node(wire::NodeId(key.id));
    const bool is_stored =
        connection != nullptr && node != nullptr && node->record.connection == connection->reports->record().connection;
    if (connection != nullptr && connection->is_welcomed && !is_stored)
      connection->peer->close("resync");  // It has a newer socket.
  });
  context.store.watch("deployment", [this](const Key& key, bool /*by_us*/) {
    for (auto& [id, connection] : connections_) {
      if (connection.app == key.app && connection.is_welcomed) name_builds(connection);
    }
  });
  context.store.on_available([this] { write_hang_ups(); });
  daily_.every(kRestatePeriod, [this] {
    for (const auto& [name, id] : admitted_) {
      connections_.at(id).reports->restate_runs();
      publish(id);
    }
  });
}

NodeGateway::Connection* NodeGateway::find(ConnectionId id) {
  const auto found = connections_.find(id);
  return found == connections_.end() ? nullptr : &found->second;
}

NodeGateway::Connection* NodeGateway::find(const std::string& app, const wire::NodeId& node) {
  const auto found = admitted_.find({app, node});
  return found == admitted_.end() ? nullptr : find(found->second);
}

void NodeGateway::accept(const std::string& app, std::unique_ptr<MessageSocket> socket, service::Origin origin) {
  const ConnectionId id = ++last_connection_;
  Peer::Events events{[this, id](const Json& frame) { greet(id, frame); },
                      [this, id](const Json& frame) { take_report(id, frame); },
                      [this, id](const std::string& why) { hang_up(id, why); }};
  connections_[id] = {app, std::move(origin),
                      std::make_unique<Peer>(context_.scheduler, Peer::kNode, std::move(socket), std::move(events))};
}

void NodeGateway::greet(ConnectionId id, const Json& frame) {
  Connection& connection = connections_.at(id);
  if (frame["fleet"].is_null()) {
    return connection.peer->refuse_hello("this controller runs deployments, which takes fleet-node");
  }
  const auto hello = read_json(frame, wire::read_node_hello);
  if (!hello) return connection.peer->refuse_hello(hello.error().message);
  const planner::FleetState& fleet = cache_[connection.app];
  const planner::Node* known = fleet.find_node(hello->id);
  if (known == nullptr && fleet.nodes().size() >= kMaxNodes) return connection.peer->close("rate_limited");
  if (known == nullptr || known->record.instance_id == hello->instance_id) return admit(id, *hello, frame);

  // Another run has this id, perhaps on another machine. It keeps it for as long as it answers.
  const auto decide = [this, id, hello = *hello, frame](const wire::Reply& pong) {
    if (!pong) return admit(id, hello, frame);
    if (const Connection* rival = find(id)) rival->peer->close("node_connected");
  };
  ask(connection.app, hello->id, {{"type", service::AgentGateway::kPing}}, decide,
      service::AgentGateway::kRivalTimeout);
}

void NodeGateway::admit(ConnectionId id, const wire::NodeHello& hello, const Json& frame) {
  Connection* connection = find(id);
  if (connection == nullptr) return;
  if (const Connection* earlier = find(connection->app, hello.id)) earlier->peer->close("resync");
  admitted_[{connection->app, hello.id}] = id;
  connection->node = hello.id;
  connection->reports.emplace(hello, frame,
                              planner::NodeRecord{.address = connection->origin.address,
                                                  .owner = context_.store.instance(),
                                                  .connection = context_.random.uuid(),
                                                  .credential = connection->origin.credential});
  publish(id);
}

void NodeGateway::welcome(ConnectionId id, Connection& connection) {
  connection.is_welcomed = true;
  connection.peer->send({{"type", "welcome"}});
  context_.note({Level::info, cat("the node ", connection.app, "/", connection.node, " connected from ",
                                  connection.origin.address, " with token ", connection.origin.token_name)});
  name_builds(connection);
  read_new_matches(id, connection);
  publish(id);
}

void NodeGateway::take_report(ConnectionId id, const Json& frame) {
  Connection& connection = connections_.at(id);
  const std::string& type = frame["type"].text();
  if (!connection.is_welcomed) return;
  if (type == "log_batch" || type == "log_index" || type == "resource_batch") {
    return connection.subscribers.relay(router_, address_of(connection.app, connection.node), frame, context_.now());
  }
  if (const Result<> taken = connection.reports->take(frame); !taken) {
    context_.note({Level::warn, cat("the node ", connection.app, "/", connection.node, " sent a bad ", type, ": ",
                                    taken.error().message)});
    return connection.peer->close("resync");
  }
  read_new_matches(id, connection);
  publish(id);
}

// A phase or score is sent once, and is lost if either socket is down.
void NodeGateway::read_new_matches(ConnectionId id, Connection& connection) {
  for (const wire::LaunchId& launch : connection.reports->take_new_matches()) {
    connection.peer->request({{"type", "get_server_status"}, {"allocation_id", launch}},
                             [this, id, launch](const wire::Reply& state) {
                               if (!state) return;
                               connections_.at(id).reports->take_match(launch, (*state)["match"]);
                               publish(id);
                             });
  }
}

// One write at a time, with all that has been heard by then.
void NodeGateway::publish(ConnectionId id) {
  Connection& connection = connections_.at(id);
  const auto news = connection.is_writing ? std::nullopt : connection.reports->take_news();
  if (!news) return;
  connection.is_writing = true;
  const Key key = DeploymentCache::node_key(connection.app, connection.node);
  Transaction writes;
  writes.expect(key, context_.store.revision(key)).put(key, to_json(connection.reports->record()));
  add_writes(connection, *news, writes);
  context_.store.commit(std::move(writes), [this, id, news](Outcome outcome) { published(id, *news, outcome); });
}

void NodeGateway::add_writes(const Connection& connection, NodeReports::News news, Transaction& writes) {
  for (const wire::LaunchExit& exit : news.exits) {
    const planner::Replica* replica = cache_[connection.app].find(exit.launch);
    if (replica == nullptr) news.runs[exit.launch].merge(GameRuns::fields_of(exit));
    if (replica == nullptr || replica->launch.node != connection.node) continue;
    planner::Launch launch = replica->launch;
    launch.end(exit, context_.now());
    if (launch.failure != replica->launch.failure) context_.note(deployments::news_of(connection.app, launch));
    cache_.add_write(connection.app, launch, writes);
  }
  for (const auto& [launch, fields] : news.runs)
    runs_.add_write(connection.app, connection.node, launch, fields, writes);
}

void NodeGateway::published(ConnectionId id, NodeReports::News news, Outcome outcome) {
  Connection* connection = find(id);
  if (connection == nullptr) return write_hang_ups();
  if (outcome == Outcome::unavailable) return connection->peer->close("resync");  // Its next hello has everything.
  connection->is_writing = false;
  if (outcome == Outcome::conflict) connection->reports->put_back(std::move(news));
  connection->is_welcomed || outcome == Outcome::conflict ? publish(id) : welcome(id, *connection);
}

void NodeGateway::hang_up(ConnectionId id, const std::string& why) {
  const auto gone = connections_.extract(id);
  const Connection& connection = gone.mapped();
  if (connection.node.empty()) return;
  admitted_.erase({connection.app, connection.node});
  if (connection.is_welcomed) {
    context_.note({Level::info, cat("the node ", connection.app, "/", connection.node, " disconnected: ", why)});
  }
  hang_ups_.after(0ms, [this] { write_hang_ups(); });
}

// Of each node that the store says is ours, and is not.
void NodeGateway::write_hang_ups() {
  if (!context_.store.available()) return;
  for (const auto& [app, fleet] : cache_.all()) {
    for (const auto& [id, node] : fleet.nodes()) {
      if (!node.connected() || node.record.owner != context_.store.instance() || admitted_.contains({app, id})) {
        continue;
      }
      planner::NodeRecord record = node.record;
      record.hung_up_at = context_.now();
      const Key key = DeploymentCache::node_key(app, id);
      context_.store.commit(Transaction().expect(key, context_.store.revision(key)).put(key, to_json(record)),
                            [this](Outcome outcome) {
                              if (outcome == Outcome::conflict) hang_ups_.after(0ms, [this] { write_hang_ups(); });
                            });
    }
  }
}

// The build that a rollback would need stays too.
void NodeGateway::name_builds(Connection& connection) {
  std::set<std::string> hashes;
  for (const auto& [name, group] : cache_[connection.app].groups()) {
    if (!group.deployment) continue;
    for (const planner::Revision* revision :
         {group.deployment->find(group.deployment->target), group.deployment->fallback()}) {
      if (revision != nullptr && !revision->server_template.build.sha256.empty())
        hashes.insert(revision->server_template.build.sha256);
    }
  }
  if (std::exchange(connection.builds, hashes) == hashes) return;
  connection.peer->request({{"type", "keep_builds"}, {"sha256", Json::Array(hashes.begin(), hashes.end())}}, nullptr);
}

void NodeGateway::answer(const service::PeerAddress& to, const Json& frame, const std::string& from,
                         Peer::Replied replied) {
  Connection* connection = find(to.app, wire::NodeId(to.server.str()));
  if (connection == nullptr || !connection->is_welcomed) return replied(wire::offline());
  const std::string& type = frame["type"].text();
  if (type == service::AgentGateway::kPing) return connection->peer->ping(std::move(replied));
  if (type == kDescribe) return replied(connection->reports->describe());
  if (type.starts_with("watch_") || type == "check_cs2_build") {
    if (type.starts_with("watch_")) connection->subscribers.add(from, context_.now());
    connection->peer->send(frame);
    return replied({});
  }
  if (type != "set_config") return connection->peer->request(frame, std::move(replied));
  connection->peer->request(frame, [this, id = admitted_.at({connection->app, connection->node}),
                                    replied = std::move(replied)](const wire::Reply& config) {
    if (config) {
      connections_.at(id).reports->take_config(*config);
      publish(id);
    }
    replied(config);
  });
}

void NodeGateway::close_where(const std::function<bool(const std::string&, const std::string&)>& unwanted,
                              const std::string& reason, MessageSocket::Code code) {
  std::vector<ConnectionId> ids;
  for (const auto& [id, connection] : connections_) {
    if (unwanted(connection.app, connection.origin.credential)) ids.push_back(id);
  }
  for (const ConnectionId id : ids) {
    if (const Connection* connection = find(id)) connection->peer->close(reason, code);
  }
}

}  // namespace fleet::nodes
