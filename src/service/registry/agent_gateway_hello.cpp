// How an agent gets from `hello` to `welcome`.

#include "base/text.h"
#include "service/registry/agent_gateway.h"
#include "wire/evidence.h"

namespace fleet::service {

void AgentGateway::greet(Connection& connection, const Json& frame) {
  const auto hello = read_json(frame, wire::read_hello);
  if (!hello) return connection.peer->refuse_hello(hello.error().message);
  if (const std::string& only = connection.origin.only_id; !only.empty() && only != hello->server.id.str()) {
    return connection.peer->refuse_hello(cat("this token is only for the server ", only));
  }
  connection.address.server = hello->server.id;
  const Server* known = context_.fleets[connection.address.app].find(hello->server.id);
  if (known == nullptr || known->agent_instance == hello->instance_id) return take_ownership(connection.id, *hello);
  connections_.admit_unless_rival_answers(connection,
                                          [this, id = connection.id, hello = *hello] { take_ownership(id, hello); });
}

// A server whose only address is a proxy's is out of rotation, whatever its agent reports: players would not reach it.
void AgentGateway::bar_proxys_address(const Server& server, wire::Status& status) {
  if (!server.address_is_a_proxys || status.lifecycle.state == wire::State::draining) return;
  status.lifecycle = {wire::State::draining, wire::Reason::unhealthy};
}

// What carries over from the server's last connection, and what the history must hear of the time between.
void AgentGateway::inherit(const PeerAddress& address, const wire::Hello& hello, Server& server, Transaction& writes) {
  HistoryRecorder recorder(address.app, context_.now(), writes.entries);
  const Server* known = context_.fleets[address.app].find(address.server);
  const bool is_same_run = known != nullptr && known->agent_instance == hello.instance_id;
  server.status = hello.status;
  bar_proxys_address(server, server.status);
  if (known != nullptr) {
    server.exits = known->exits;
    if (!known->status.in_use) server.idle_since = known->idle_since;
    const Key owner = ServerRegistry::owner_key(address.app, address.server);
    if (!is_same_run) recorder.left(*known, context_.store.revision(owner), "replaced");
  }
  if (!is_same_run) recorder.joined(server);
  for (const Json& report : hello.exits.items()) {
    const wire::Exit exit = wire::read_exit(report);
    recorder.exited(server, exit);
    server.add_exit(exit);
  }
  if (!context_.store.keeps_history()) return;
  server.status.sessions = is_same_run ? known->status.sessions : std::vector<wire::SessionStatus>();
  if (is_same_run) server.awaited = known->awaited;
  recorder.status_changes(server, hello.status);
  server.status.sessions = hello.status.sessions;
  recorder.await_only(server, hello.unreported);
}

void AgentGateway::take_ownership(ConnectionId id, const wire::Hello& hello) {
  const Connection* connection = connections_.find(id);
  if (connection == nullptr) return;
  const PeerAddress address = connection->address;
  Server server{.identity = hello.server,
                .agent_instance = hello.instance_id,
                .agent_version = hello.agent_version,
                .address_is_a_proxys = hello.server.address.empty() && connection->origin.players_address.empty() &&
                                       connection->origin.is_untrusted_proxy,
                .updated_at = context_.now(),
                .idle_since = context_.now(),
                .rotation_since = context_.now(),
                .owner = context_.store.instance()};
  if (server.identity.address.empty()) server.identity.address = connection->origin.likely_address();
  server.deployment_info.deployment = connection->origin.deployment;
  record_writer_.hurry(address);  // What an earlier socket has left unwritten must not pass for this one's.
  Transaction writes;
  inherit(address, hello, server, writes);

  const Key owner = ServerRegistry::owner_key(address.app, address.server);
  const Key record = ServerRegistry::record_key(address.app, address.server);
  const int64_t last_owner = context_.store.revision(owner);
  schema::kServerOwners.put(writes.expect(owner, last_owner), owner, server.owner);
  // Or a match that our copy has yet to hear of would never be ended.
  schema::kServers.put(if_unchanged(context_.store, record, writes), record, server);
  retirements_.add_arrival(address.app, server, writes);
  context_.store.commit(std::move(writes), [this, id, address, owner, last_owner, server, hello](Outcome outcome) {
    if (outcome == Outcome::conflict && context_.store.revision(owner) == last_owner) return take_ownership(id, hello);
    Connection* waiting = connections_.find(id);
    if (outcome != Outcome::committed) {
      if (waiting != nullptr) waiting->peer->close("resync");
    } else if (waiting != nullptr) {
      welcome(*waiting, server, context_.store.revision(owner));
      connections_.make_current(*waiting);
      reported_.emit(address, true);
    } else {
      Server gone = server;
      gone.hung_up_at = context_.now();
      context_.fleets[address.app].put(std::move(gone));
      record_writer_.write(address, context_.store.revision(owner));
    }
  });
}

void AgentGateway::welcome(Connection& connection, Server server, int64_t owner_revision) {
  const std::string& app = connection.address.app;
  connection.owner_revision = owner_revision;
  connection.is_leaving = server.status.leaving;
  const wire::Retire order = retirements_.request_for(app, server);
  Json frame{{"type", "welcome"},
             {"agent_config", app_settings_.agent_config(app)},
             {"retiring", order.retiring},
             {"observed_address", connection.origin.likely_address()}};
  if (order.exit) frame.add("exit", true);
  if (context_.store.keeps_history()) frame.add("can", Json::array().push(wire::kMatchReports).push(wire::kEvidence));
  connection.peer->send(frame);
  context_.note({Level::info, cat(app, "/", server.identity.id, " connected from ", connection.origin.address,
                                  " with token ", connection.origin.token_name)});
  context_.fleets[app].put(std::move(server));
}

}  // namespace fleet::service
