#pragma once

#include "service/deployments/disruption_watch.h"
#include "service/providers/nodes/game_runs.h"
#include "service/providers/nodes/node_reports.h"
#include "service/registry/agent_gateway.h"

namespace fleet::nodes {

// The controller's end of Ankor's agent socket. It writes what the nodes report to the store, and decides nothing.
class NodeGateway {
 public:
  static constexpr size_t kMaxNodes = 10'000;  // In each app.

  // A frame for ask() that we answer ourselves.
  static constexpr std::string_view kDescribe = "describe";

  NodeGateway(service::Context& context, service::RequestRouter& router, service::RollCall& roll_call,
              DeploymentCache& cache, GameRuns& runs, deployments::DisruptionWatch& disruptions);

  static service::PeerAddress address_of(const std::string& app, const wire::NodeId& node) {
    return {app, ServerId(node.str()), true};
  }

  void accept(const std::string& app, std::unique_ptr<MessageSocket> socket, service::Origin origin) {
    connections_.accept(address_of(app, {}), std::move(socket), std::move(origin));
  }
  // Through whichever instance has the node's socket.
  void ask(const std::string& app, const wire::NodeId& node, const Json& frame, wire::Peer::Replied replied,
           Millis timeout = service::RequestRouter::kTimeout) {
    router_.ask(address_of(app, node), frame, std::move(replied), timeout);
  }

  void ping_agents_of(const std::string& app, const wire::NodeId& node) { roll_call_.suspect_machine(app, node.str()); }

  size_t sockets() const { return connections_.size(); }
  void close_where(const service::TokenTest& is_unwanted, const std::string& reason, MessageSocket::Code code) {
    connections_.close_where(is_unwanted, reason, code);
  }

 private:
  struct Node {
    wire::NodeId node;
    std::optional<NodeReports> reports;  // From its admission on.
    Json builds;                         // What it was last told of them.
    Time deadline = kNever;              // Likewise.
    wire::NodeId last_id;                // These two are from its hello.
    std::string last_store_id;
    bool is_welcomed = false;
    bool is_writing = false;
    // A reply waits until what the node reported before it is stored, so that its caller can read that at any instance.
    std::vector<Task> held_replies;
  };
  using Connection = service::Connections<Node>::Connection;
  using ConnectionId = service::Connections<Node>::Id;

  void note(Level level, const Connection& connection, std::string_view text) const;

  // node_gateway_hello.cpp
  void greet(Connection& connection, const Json& frame);
  void admit(ConnectionId id, const wire::NodeHello& hello, const Json& frame);
  const planner::Node* former_self_of(const Connection& connection);
  void add_arrival(const Connection& connection, Transaction& writes);
  void welcome(Connection& connection);

  void take_report(Connection& connection, const Json& frame);
  void read_new_matches(Connection& connection);
  void publish(Connection& connection);
  void add_writes(const Connection& connection, NodeReports::Changes changes, Transaction& writes);
  bool was_here_under_another_id(const Connection& connection, const planner::Replica& replica);
  void add_exit(const Connection& connection, const planner::Replica& replica, const wire::LaunchExit& exit,
                Transaction& writes);
  void add_finished(const Connection& connection, Transaction& writes);
  void published(ConnectionId id, NodeReports::Changes changes, Outcome outcome);
  void take_hearing(Connection& connection, wire::Hearing hearing);
  void hang_up(const Connection& connection, const std::string& why);
  void write_hang_ups();
  void name_builds(Connection& connection);
  Time deadline_of(const Connection& connection);
  void tell_deadline(const Key& drain);
  void answer(const service::PeerAddress& to, const Json& frame, const std::string& from, wire::Peer::Replied replied);

  service::Context& context_;
  service::RequestRouter& router_;
  service::RollCall& roll_call_;
  DeploymentCache& cache_;
  GameRuns& runs_;
  deployments::DisruptionWatch& disruptions_;
  service::Connections<Node> connections_;
  Timer hang_ups_;
  Timer daily_;
};

}  // namespace fleet::nodes
