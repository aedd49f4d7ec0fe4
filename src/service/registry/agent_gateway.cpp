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
                           Retirements& retirements, RequestRouter& router, CounterSync& counter_sync,
                           RollCall& roll_call)
    : context_(context),
      registry_(registry),
      app_settings_(app_settings),
      retirements_(retirements),
      counter_sync_(counter_sync),
      roll_call_(roll_call),
      connections_(context, router, Peer::kAgent,
                   {.hello = std::bind_front(&AgentGateway::greet, this),
                    .report = std::bind_front(&AgentGateway::take_report, this),
                    .current_closed = std::bind_front(&AgentGateway::hang_up, this),
                    .hearing = std::bind_front(&AgentGateway::take_hearing, this)}) {
  schema::kServerOwners.watch(context.store, [this](const Key& key) {
    // The server has a newer socket, here or elsewhere.
    Connection* connection = connections_.find_current({key.app, ServerId(key.id)});
    if (connection == nullptr || connection->is_closing || connection->owner_revision == context_.store.revision(key)) {
      return;
    }
    connection->is_closing = true;
    connection->peer->close("resync");
  });
  schema::kFleetConfigs.watch(context.store, [this](const Key& key) { push_config(key.app); });
  schema::kRetirements.watch(context.store, [this](const Key& key) {
    const Connection* connection = connections_.find_current({key.app, ServerId(key.id)});
    const Server* server = context_.fleets[key.app].find(ServerId(key.id));
    if (connection == nullptr || server == nullptr) return;
    connection->peer->request(wire::to_json(retirements_.request_for(key.app, *server)), nullptr);
  });
}

void AgentGateway::take_report(Connection& connection, const Json& frame) {
  const std::string& type = frame["type"].text();
  const auto& [app, id, is_node] = connection.address;
  if (connection.owner_revision == 0 || connection.is_closing) {
    if (type == "shutdown" && !connection.is_closing) connection.peer->close("", MessageSocket::normal);
  } else if (type == "server_status") {
    take_status(connection, frame);
  } else if (type == "server_exited") {
    take_exit(connection, wire::read_exit(frame));
  } else if (type == wire::kMatchReports) {
    if (take_matches(connection, frame)) record_writer_.write(connection.address, connection.owner_revision);
  } else if (type == "shutdown") {
    connection.is_closing = true;
    context_.fleets[app].edit(id, [&](Server& server) { server.hung_up_at = context_.now(); });
    Transaction with;
    retirements_.add_departure(app, id, with);
    record_writer_.hurry(connection.address);
    registry_.forget(app, id, connection.owner_revision, "shutdown", std::move(with));
  } else if (type == "log_batch" || type == "resource_batch") {
    connections_.relay_to_subscribers(connection, frame);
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
  if (is_crash(exit.reason) && !exit.sessions.empty()) {
    context_.note({Level::warn, cat("the game of ", app, "/", id, " crashed ", exit.detail)});
  }
  std::vector<store::Entry> entries;
  context_.fleets[app].edit(id, [&](Server& server) {
    server.add_exit(exit);
    HistoryRecorder(connection.address.app, context_.now(), entries).exited(server, exit);
  });
  if (take_matches(connection, {}, std::move(entries))) {
    record_writer_.write_later(connection.address, connection.owner_revision);
  }
}

// False if that has cost the agent its line.
bool AgentGateway::take_matches(Connection& connection, const Json& frame, std::vector<store::Entry> entries) {
  if (!context_.store.keeps_history()) return true;
  const PeerAddress& address = connection.address;
  const auto& reports = frame["matches"].items();
  const bool is_few = reports.size() <= wire::kMaxUnkeptReports;
  Server* server = reports.empty() ? nullptr : context_.fleets[address.app].find_to_annotate(address.server);
  Task kept;
  if (is_few && server != nullptr) {
    for (const Json& one : reports) {
      if (const auto report = read_json(one, wire::read_match_report)) {
        HistoryRecorder(address.app, context_.now(), entries).reported(*server, *report);
      } else {
        context_.note({Level::warn, cat("ignoring a match of ", address.server, ": ", report.error().message)});
      }
    }
    kept = [this, id = connection.id, through = frame["matches_through"].integer()] { owe_receipt(id, through); };
  }
  if (is_few && record_writer_.add(address, connection.owner_revision, std::move(entries), std::move(kept))) {
    return true;
  }
  connection.peer->close("rate_limited");
  return false;
}

void AgentGateway::owe_receipt(ConnectionId id, int64_t through) {
  // A write that is tried again may end after a later one, whose receipt covers both.
  owed_receipts_[id] = std::max(owed_receipts_[id], through);
  const Connection* connection = connections_.find(id);
  const Time due = context_.now() + (connection != nullptr && connection->is_leaving ? 0ms : kReceiptDelay);
  if (due < receipt_timer_.due()) receipt_timer_.at(due, [this] { send_receipts(); });
}

void AgentGateway::send_receipts() {
  for (const auto& [id, through] : std::exchange(owed_receipts_, {})) {
    if (const Connection* connection = connections_.find(id)) {
      connection->peer->send({{"type", "matches_kept"}, {"through", through}});
    }
  }
}

void AgentGateway::take_status(Connection& connection, const Json& frame) {
  const PeerAddress& address = connection.address;
  auto status = read_json(frame["status"], wire::read_status);
  if (!status) {
    return context_.note({Level::warn, cat("ignoring a status from ", address.server, ": ", status.error().message)});
  }
  ServerIndex& fleet = context_.fleets[address.app];
  const Server* known = fleet.find(address.server);
  if (known != nullptr) bar_proxys_address(*known, *status);
  if (known != nullptr && frame["matches"].is_null() && differs_only_in_counts(known->status, *status)) {
    fleet.recount(*known, std::move(status->counters), context_.now());
    counter_sync_.changed(address);
    return reported_.emit(address, false);
  }
  bool casual = false;
  std::vector<store::Entry> entries;
  HistoryRecorder recorder(address.app, context_.now(), entries);
  fleet.edit(address.server, [&](Server& server) {
    casual = is_casual(server.status, *status);
    if (server.status.in_use && !status->in_use) server.idle_since = context_.now();
    const auto is_out = [](const wire::Status& one) { return one.lifecycle.state == wire::State::draining; };
    if (is_out(server.status) != is_out(*status)) server.rotation_since = context_.now();
    if (context_.store.keeps_history()) recorder.status_changes(server, *status);
    if (status->leaving && !connection.is_leaving) receipt_timer_.after(0ms, [this] { send_receipts(); });
    connection.is_leaving = connection.is_leaving || status->leaving;

    server.status = std::move(*status);
    server.updated_at = context_.now();
  });
  if (!take_matches(connection, frame, std::move(entries))) return;
  if (!casual || !frame["matches"].is_null()) {
    record_writer_.write(address, connection.owner_revision);
  } else {
    record_writer_.write_later(address, connection.owner_revision);
  }
  reported_.emit(address, false);
}

// A silent agent keeps its socket, so a mistake costs it no redial, and its first frame brings it back.
void AgentGateway::take_hearing(Connection& connection, wire::Hearing hearing) {
  const PeerAddress& address = connection.address;
  if (connection.owner_revision == 0 || connection.is_closing) return;
  if (hearing == wire::Hearing::overdue) return roll_call_.suspect_server(address);
  const bool is_silent = hearing == wire::Hearing::silent;
  context_.note(
      {Level::info, cat(address.app, "/", address.server, is_silent ? " has fallen silent" : " answers again")});
  context_.fleets[address.app].edit(address.server, [&](Server& server) {
    if (server.owner == context_.store.instance()) server.hung_up_at = is_silent ? context_.now() : kNever;
  });
  record_writer_.write(address, connection.owner_revision);
  // A match that was given up meanwhile could not be ended.
  if (!is_silent) reported_.emit(address, false);
}

void AgentGateway::hang_up(const Connection& connection, const std::string& why) {
  context_.note({Level::info, cat(connection.address.app, "/", connection.address.server, " disconnected: ", why)});
  context_.fleets[connection.address.app].edit(connection.address.server, [&](Server& server) {
    if (server.owner == context_.store.instance()) server.hung_up_at = std::min(server.hung_up_at, context_.now());
  });
  if (!connection.is_closing) record_writer_.write(connection.address, connection.owner_revision);
}

void AgentGateway::ask(const PeerAddress& to, const Json& frame, const std::string& from, Peer::Replied replied) {
  Connection* connection = connections_.find_current(to);
  if (connection == nullptr || connection->is_closing) return replied(offline());
  if (connections_.handle(*connection, frame, from, replied)) return;
  const std::string& type = frame["type"].text();
  if (type == kListArtifacts) {
    const auto text_of = [](const auto& entry) { return Json(entry.second); };
    return replied(Json{{"artifacts", Json::array_of(connection->artifacts, text_of)}});
  }
  if (type == kDismiss) {
    connection->peer->close("agent_deleted");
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
  for (auto& [id, connection] : connections_.all()) {
    if (connection.owner_revision == 0 || connection.address.app != app) continue;
    connection.owed_config = agent_config;
    ids.push_back(id);
  }
  context_.slicer.for_each(std::move(ids), [this](ConnectionId id) {
    if (Connection* connection = connections_.find(id)) send_owed_config(*connection);
  });
}

void AgentGateway::send_owed_config(Connection& connection) {
  const std::shared_ptr<const Json> owed = std::exchange(connection.owed_config, nullptr);
  if (owed) connection.peer->request(wire::to_json(wire::SetConfig{*owed}), nullptr);
}

}  // namespace fleet::service
