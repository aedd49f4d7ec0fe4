// How a node gets from `hello` to `welcome`.

#include "service/providers/nodes/node_gateway.h"
#include "service/providers/nodes/twins.h"

namespace fleet::nodes {

void NodeGateway::greet(Connection& connection, const Json& frame) {
  if (frame["fleet"].is_null()) {
    return connection.peer->refuse_hello("this controller runs deployments, which takes fleet-node");
  }
  const auto hello = read_json(frame, wire::read_node_hello);
  if (!hello) return connection.peer->refuse_hello(hello.error().message);
  const planner::FleetState& fleet = cache_[connection.address.app];
  const std::string& only = connection.origin.only_id;
  if (only.empty() ? fleet.find_machine(hello->id) != nullptr : only != hello->id.str()) {
    return connection.peer->refuse_hello("a rented machine's name and its token go only with each other");
  }
  const planner::Node* known = fleet.find_node(hello->id);
  if (known == nullptr && fleet.nodes().size() >= kMaxNodes) return connection.peer->close("rate_limited");
  connection.node = hello->id;
  connection.address = address_of(connection.address.app, hello->id);
  const Task admit_it = [this, id = connection.id, hello = *hello, frame] { admit(id, hello, frame); };
  if (known == nullptr || known->record.owner.empty() || known->record.instance_id == hello->instance_id) {
    return admit_it();
  }

  const Task note_twin = [this, key = schema::kTwins.key(connection.address.app, hello->id.str()),
                          from = connection.origin.address] {
    if (!context_.store.has(key)) {
      context_.note({Level::warn, cat("turning away ", from, ": another machine is the node ", key.app, "/", key.id)});
    }
    schema::kTwins.save(context_.store, key, from);
  };
  planner::PlanClock clock(context_.now(), disruptions_.latest());
  if (!is_twin(*hello, *known, fleet, clock)) {
    return connections_.admit_unless_rival_answers(connection, admit_it, note_twin);
  }
  note_twin();
  connection.peer->close("node_connected");
}

void NodeGateway::admit(ConnectionId id, const wire::NodeHello& hello, const Json& frame) {
  Connection* connection = connections_.find(id);
  if (connection == nullptr) return;
  if (const Connection* earlier = connections_.find_current(connection->address)) earlier->peer->close("resync");
  connections_.make_current(*connection);
  connection->last_id = hello.last_id;
  connection->last_store_id = hello.store_id;
  connection->reports.emplace(hello, frame,
                              planner::NodeRecord{.address = connection->origin.address,
                                                  .owner = context_.store.instance(),
                                                  .connection = context_.random.uuid(),
                                                  .credential = connection->origin.credential});
  publish(*connection);
}

// The record that a renamed machine has left behind. One that is connected is the original of a copied disk.
const planner::Node* NodeGateway::former_self_of(const Connection& connection) {
  if (connection.last_id == connection.node) return nullptr;
  const planner::Node* former = cache_[connection.address.app].find_node(connection.last_id);
  if (former == nullptr || former->connected()) return nullptr;
  const std::string& identity = connection.reports->record().identity;
  return !identity.empty() && former->record.identity == identity ? former : nullptr;
}

void NodeGateway::add_arrival(const Connection& connection, Transaction& writes) {
  const std::string& app = connection.address.app;
  const Key store_id = schema::kStoreIds.key(app);
  const auto ours = schema::kStoreIds.get(context_.store, store_id);
  if (!ours) schema::kStoreIds.put(if_unchanged(context_.store, store_id, writes), store_id, context_.random.uuid());
  if (!connection.last_store_id.empty() && connection.last_store_id != ours) {
    schema::kStoreChanges.put(writes, schema::kStoreChanges.key(app), connection.node.str());
  }

  // A twin that is still there will say so again.
  const planner::Node* known = cache_[app].find_node(connection.node);
  const Key twin = schema::kTwins.key(app, connection.node.str());
  if (known != nullptr && known->record.identity != connection.reports->record().identity && context_.store.has(twin)) {
    writes.erase(twin);
  }

  // Its launches follow it as they are seen in its slots.
  const planner::Node* former = former_self_of(connection);
  if (former == nullptr) return;
  const Key record = schema::kNodes.key(app, former->id.str());
  if_unchanged(context_.store, record, writes).erase(record);
  if (!former->drain) return;
  writes.erase(schema::kDrains.key(app, former->id.str()));
  schema::kDrains.put(writes, schema::kDrains.key(app, connection.node.str()), *former->drain);
}

void NodeGateway::welcome(Connection& connection) {
  connection.is_welcomed = true;
  const auto store_id = schema::kStoreIds.get(context_.store, schema::kStoreIds.key(connection.address.app));
  Json ours{{"store_id", store_id.value_or("")}, {"sends_receipts", true}};
  connection.deadline = deadline_of(connection);
  if (connection.deadline != kNever) ours.merge(wire::deadline_fields(connection.deadline, context_.now()));
  connection.peer->send({{"type", "welcome"}, {"fleet", ours}});
  note(Level::info, connection,
       cat("connected from ", connection.origin.address, " with token ", connection.origin.token_name));
  name_builds(connection);
  read_new_matches(connection);
  publish(connection);
}

}  // namespace fleet::nodes
