#include "service/registry/agent_gateway.h"

#include "base/text.h"

namespace fleet::service {

namespace {

// Whether the others, or we after a restart, could wait a moment for this status.
bool is_casual(const wire::Status& before, const wire::Status& after) {
  const auto same_ids = [](const auto& one, const auto& other) {
    return std::ranges::equal(one, other, [](const auto& a, const auto& b) { return a.id == b.id; });
  };
  return before.lifecycle == after.lifecycle && before.leaving == after.leaving && !before.joinable &&
         !after.joinable && same_ids(before.sessions, after.sessions) && same_ids(before.backfills, after.backfills) &&
         same_ids(before.holds, after.holds);
}

// `after` is left as it was.
bool differs_only_in_counts(const wire::Status& before, wire::Status& after) {
  auto counters = std::exchange(after.counters, before.counters);
  const bool is_equal = before == after;
  after.counters = std::move(counters);
  return is_equal && !after.joinable;  // Another status renews that record.
}

}  // namespace

AgentGateway::AgentGateway(Context& context, ServerRegistry& registry, AppSettings& app_settings,
                           Retirements& retirements, RequestRouter& router, CounterSync& counter_sync)
    : context_(context),
      registry_(registry),
      app_settings_(app_settings),
      retirements_(retirements),
      router_(router),
      counter_sync_(counter_sync),
      record_writer_(context),
      receipt_timer_(context.scheduler) {
  store::Store& store = context.store;
  store.watch(ServerRegistry::kOwner, [this](const Key& key, bool /*by_us*/) {
    // The server has a newer socket, here or elsewhere.
    Connection* connection = find(PeerAddress{key.app, ServerId(key.id)});
    if (connection == nullptr || connection->leaving || connection->owner_revision == context_.store.revision(key))
      return;
    connection->leaving = true;
    connection->peer->close("resync");
  });
  store.watch(AppSettings::kConfig, [this](const Key& key, bool /*by_us*/) { push_config(key.app); });
  store.watch(Retirements::kKind, [this](const Key& key, bool /*by_us*/) {
    const Connection* connection = find(PeerAddress{key.app, ServerId(key.id)});
    const Server* server = context_.fleets[key.app].find(ServerId(key.id));
    if (connection == nullptr || server == nullptr) return;
    connection->peer->request(wire::to_json(retirements_.request_for(key.app, *server)), nullptr);
  });
}

AgentGateway::Connection* AgentGateway::find(ConnectionId id) {
  const auto found = connections_.find(id);
  return found == connections_.end() ? nullptr : &found->second;
}

AgentGateway::Connection* AgentGateway::find(const PeerAddress& address) {
  const auto found = welcomed_.find(address);
  return found == welcomed_.end() ? nullptr : find(found->second);
}

void AgentGateway::accept(const std::string& app, std::unique_ptr<MessageSocket> socket, Origin origin) {
  const ConnectionId id = ++last_connection_;
  Peer::Events events{.hello = [this, id](const Json& frame) { greet(id, frame); },
                      .report = [this, id](const Json& frame) { take_report(connections_.at(id), frame); },
                      .gone = [this, id](const std::string& why) { hang_up(id, why); }};
  connections_[id] = {id,
                      {app},
                      std::move(origin),
                      std::make_unique<Peer>(context_.scheduler, Peer::kAgent, std::move(socket), std::move(events))};
}

void AgentGateway::take_report(Connection& connection, const Json& frame) {
  const std::string& type = frame["type"].text();
  const auto& [app, id, is_node] = connection.address;
  if (connection.owner_revision == 0 || connection.leaving) {
    if (type == "shutdown" && !connection.leaving) connection.peer->close("", MessageSocket::normal);
  } else if (type == "server_status") {
    take_status(connection, frame);
  } else if (type == "server_exited") {
    take_exit(connection, wire::read_exit(frame));
  } else if (type == wire::kMatchReports) {
    if (take_matches(connection, frame)) record_writer_.write(connection.address, connection.owner_revision);
  } else if (type == "shutdown") {
    connection.leaving = true;
    context_.fleets[app].edit(id, [&](Server& server) { server.hung_up_at = context_.now(); });
    Transaction with;
    retirements_.add_departure(app, id, with);
    record_writer_.hurry(connection.address);
    registry_.forget(app, id, connection.owner_revision, "shutdown", std::move(with));
  } else if (type == "log_batch" || type == "resource_batch") {
    connection.subscribers.relay(router_, connection.address, frame, context_.now());
  } else if (type == "artifact") {
    constexpr size_t kMaxArtifactBytes = 8192;
    const std::string& artifact = frame["artifact"]["id"].text();
    RawJson text{frame["artifact"].dump()};
    const bool has_room = connection.artifacts.size() < kMaxListedArtifacts || connection.artifacts.contains(artifact);
    if (has_room && text.text.size() <= kMaxArtifactBytes) connection.artifacts[artifact] = std::move(text);
  } else if (type == "artifact_removed") {
    connection.artifacts.erase(frame["artifact_id"].text());
  }
}

void AgentGateway::take_exit(Connection& connection, const wire::Exit& exit) {
  const auto& [app, id, is_node] = connection.address;
  if (exit.reason == wire::ExitReason::crashed && !exit.sessions.empty()) {
    context_.note({Level::warn, cat("the game of ", app, "/", id, " crashed ", exit.detail)});
  }
  std::vector<store::Entry> entries;
  context_.fleets[app].edit(id, [&](Server& server) {
    server.add_exit(exit);
    HistoryRecorder(connection.address.app, context_.now(), entries).exited(server, exit);
  });
  if (take_matches(connection, {}, std::move(entries)))
    record_writer_.write_later(connection.address, connection.owner_revision);
}

// False if that has cost the agent its line.
bool AgentGateway::take_matches(Connection& connection, const Json& frame, std::vector<store::Entry> entries) {
  if (!context_.store.keeps_history()) return true;
  const auto& reports = frame["matches"].items();
  const bool is_few = reports.size() <= wire::kMaxUnkeptReports;
  Server* server =
      reports.empty() ? nullptr : context_.fleets[connection.address.app].find_to_annotate(connection.address.server);
  Task kept;
  if (is_few && server != nullptr) {
    for (const Json& one : reports) {
      const auto report = read_json(one, wire::read_match_report);
      if (report) HistoryRecorder(connection.address.app, context_.now(), entries).reported(*server, *report);
      if (!report) {
        context_.note(
            {Level::warn, cat("ignoring a match of ", connection.address.server, ": ", report.error().message)});
      }
    }
    kept = [this, id = connection.id, through = frame["matches_through"].integer()] { owe_receipt(id, through); };
  }
  if (is_few && record_writer_.add(connection.address, connection.owner_revision, std::move(entries), std::move(kept)))
    return true;
  connection.peer->close("rate_limited");
  return false;
}

void AgentGateway::owe_receipt(ConnectionId id, int64_t through) {
  receipts_.emplace_back(id, through);
  // An agent that is leaving stays until it has its receipt.
  const Time due = context_.now() + (leavers_.contains(id) ? 0ms : kReceiptDelay);
  if (due < receipt_timer_.due()) receipt_timer_.at(due, [this] { send_receipts(); });
}

void AgentGateway::send_receipts() {
  const std::map<ConnectionId, int64_t> newest(receipts_.rbegin(), receipts_.rend());
  receipts_.clear();
  for (const auto& [id, through] : newest) {
    if (const Connection* connection = find(id))
      connection->peer->send({{"type", "matches_kept"}, {"through", through}});
  }
}

void AgentGateway::take_status(Connection& connection, const Json& frame) {
  auto status = read_json(frame["status"], wire::read_status);
  if (!status) {
    return context_.note(
        {Level::warn, cat("ignoring a status from ", connection.address.server, ": ", status.error().message)});
  }
  ServerIndex& fleet = context_.fleets[connection.address.app];
  const Server* known = fleet.find(connection.address.server);
  if (known != nullptr) bar_proxys_address(*known, *status);
  if (known != nullptr && frame["matches"].is_null() && differs_only_in_counts(known->status, *status)) {
    fleet.recount(*known, std::move(status->counters), context_.now());
    counter_sync_.changed(connection.address);
    return reported_(connection.address, false);
  }
  bool casual = false;
  std::vector<store::Entry> entries;
  fleet.edit(connection.address.server, [&](Server& server) {
    casual = is_casual(server.status, *status);
    if (server.status.in_use && !status->in_use) server.idle_since = context_.now();
    const auto is_out = [](const wire::Status& one) { return one.lifecycle.state == wire::State::draining; };
    if (is_out(server.status) != is_out(*status)) server.rotation_since = context_.now();
    if (context_.store.keeps_history()) {
      HistoryRecorder(connection.address.app, context_.now(), entries).status_changes(server, *status);
    }
    if (status->leaving && leavers_.insert(connection.id).second)
      receipt_timer_.after(0ms, [this] { send_receipts(); });

    server.status = std::move(*status);
    server.updated_at = context_.now();
  });
  if (!take_matches(connection, frame, std::move(entries))) return;
  if (!casual || !frame["matches"].is_null()) {
    record_writer_.write(connection.address, connection.owner_revision);

  } else {
    record_writer_.write_later(connection.address, connection.owner_revision);
  }
  reported_(connection.address, false);
}

void AgentGateway::hang_up(ConnectionId id, const std::string& why) {
  const auto gone = connections_.extract(id);
  const Connection& connection = gone.mapped();
  leavers_.erase(id);
  const auto current = welcomed_.find(connection.address);
  if (current == welcomed_.end() || current->second != id) return;
  welcomed_.erase(current);
  context_.note({Level::info, cat(connection.address.app, "/", connection.address.server, " disconnected: ", why)});
  context_.fleets[connection.address.app].edit(connection.address.server, [&](Server& server) {
    if (server.owner == context_.store.instance()) server.hung_up_at = context_.now();
  });
  if (!connection.leaving) record_writer_.write(connection.address, connection.owner_revision);
}

void AgentGateway::ask(const PeerAddress& to, const Json& frame, const std::string& from, Peer::Replied replied) {
  Connection* connection = find(to);
  if (connection == nullptr || connection->leaving) return replied(offline());
  const std::string& type = frame["type"].text();
  if (type == kPing) return connection->peer->ping(std::move(replied));
  if (type == kListArtifacts) {
    return replied(Json{
        {"artifacts", Json::array_of(connection->artifacts, [](const auto& entry) { return Json(entry.second); })}});
  }
  if (type == kDismiss) {
    connection->peer->close("agent_deleted");
    return replied({});
  }
  if (type.starts_with("watch_")) {
    connection->subscribers.add(from, context_.now());
    connection->peer->send(frame);
    return replied({});
  }
  send_owed_config(*connection);
  connection->peer->request(frame, [this, to, replied = std::move(replied)](const wire::Reply& reply) {
    if (!reply && reply.error().code == wire::lost().code) ++unanswered_;
    // So that whoever asked, on whichever instance, finds the index as the reply left it.
    record_writer_.hurry(to);
    counter_sync_.hurry(to);
    replied(reply);
  });
}

// A large fleet gets it over several turns, but each agent before anything else that it is asked.
void AgentGateway::push_config(const std::string& app) {
  const auto agent_config = std::make_shared<const Json>(app_settings_.agent_config(app));
  std::vector<ConnectionId> ids;
  for (auto& [id, connection] : connections_) {
    if (connection.owner_revision == 0 || connection.address.app != app) continue;
    connection.owed_config = agent_config;
    ids.push_back(id);
  }
  context_.slicer.for_each(std::move(ids), [this](ConnectionId id) {
    if (Connection* connection = find(id)) send_owed_config(*connection);
  });
}

void AgentGateway::send_owed_config(Connection& connection) {
  const std::shared_ptr<const Json> owed = std::exchange(connection.owed_config, nullptr);
  if (owed) connection.peer->request(wire::to_json(wire::SetConfig{*owed}), nullptr);
}

void AgentGateway::close_where(const std::function<bool(const std::string&, const std::string&)>& unwanted,
                               const std::string& reason, MessageSocket::Code code) {
  std::vector<ConnectionId> ids;
  for (const auto& [id, connection] : connections_) {
    if (unwanted(connection.address.app, connection.origin.credential)) ids.push_back(id);
  }
  for (const ConnectionId id : ids) {
    if (const Connection* connection = find(id)) connection->peer->close(reason, code);
  }
}

}  // namespace fleet::service
