#include "service/fleet/gateway.h"

#include "base/text.h"
#include "config/agent_config.h"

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

}  // namespace

Gateway::Gateway(Context& context, Roster& roster, Directives& directives, Retirements& retirements,
                 Switchboard& switchboard)
    : context_(context),
      roster_(roster),
      directives_(directives),
      retirements_(retirements),
      switchboard_(switchboard),
      publish_timer_(context.scheduler) {
  store::Store& store = context.store;
  store.watch(Roster::kOwner, [this](const Key& key, bool /*by_us*/) {
    // The server has a newer socket, here or elsewhere.
    Line* line = find(Address{key.app, ServerId(key.id)});
    if (line == nullptr || line->leaving || line->owner_revision == context_.store.revision(key)) return;
    line->leaving = true;
    line->peer->close("resync");
  });
  store.watch(Directives::kConfig, [this](const Key& key, bool /*by_us*/) { push_config(key.app); });
  store.watch(Retirements::kKind, [this](const Key& key, bool /*by_us*/) {
    const Line* line = find(Address{key.app, ServerId(key.id)});
    const Server* server = context_.fleets[key.app].find(ServerId(key.id));
    if (line == nullptr || server == nullptr) return;
    line->peer->request(wire::to_json(retirements_.order_for(key.app, *server)), nullptr);
  });
  store.on_available([this] { publish_waiting(); });
}

Gateway::Line* Gateway::find(LineId id) {
  const auto found = lines_.find(id);
  return found == lines_.end() ? nullptr : &found->second;
}

Gateway::Line* Gateway::find(const Address& address) {
  const auto found = welcomed_.find(address);
  return found == welcomed_.end() ? nullptr : find(found->second);
}

void Gateway::accept(const std::string& app, std::unique_ptr<MessageSocket> socket, Origin origin) {
  const LineId id = ++last_line_;
  Peer::Events events{.hello = [this, id](const Json& frame) { greet(id, frame); },
                      .report = [this, id](const Json& frame) { take_report(lines_.at(id), frame); },
                      .gone = [this, id](const std::string& why) { hang_up(id, why); }};
  lines_[id] = {{app},
                std::move(origin),
                std::make_unique<Peer>(context_.scheduler, Peer::kAgent, std::move(socket), std::move(events))};
}

void Gateway::take_report(Line& line, const Json& frame) {
  const std::string& type = frame["type"].text();
  const auto& [app, id, is_node] = line.address;
  if (line.owner_revision == 0 || line.leaving) {
    if (type == "shutdown" && !line.leaving) line.peer->close("", MessageSocket::normal);
  } else if (type == "server_status") {
    take_status(line, frame);
  } else if (type == "server_exited") {
    take_exit(line, wire::read_exit(frame));
  } else if (type == "shutdown") {
    line.leaving = true;
    context_.fleets[app].edit(id, [&](Server& server) { server.hung_up_at = context_.now(); });
    Transaction with;
    retirements_.add_departure(app, id, with);
    roster_.forget(app, id, line.owner_revision, std::move(with));
  } else if (type == "log_batch" || type == "resource_batch") {
    line.lessees.relay(switchboard_, line.address, frame, context_.now());
  } else if (type == "artifact") {
    constexpr size_t kMaxArtifactBytes = 8192;
    const std::string& artifact = frame["artifact"]["id"].text();
    RawJson text{frame["artifact"].dump()};
    const bool has_room = line.artifacts.size() < kMaxListedArtifacts || line.artifacts.contains(artifact);
    if (has_room && text.text.size() <= kMaxArtifactBytes) line.artifacts[artifact] = std::move(text);
  } else if (type == "artifact_removed") {
    line.artifacts.erase(frame["artifact_id"].text());
  }
}

void Gateway::take_exit(Line& line, const wire::Exit& exit) {
  const auto& [app, id, is_node] = line.address;
  if (exit.reason == wire::ExitReason::crashed && !exit.sessions.empty()) {
    context_.note({Level::warn, cat("the game of ", app, "/", id, " crashed ", exit.detail)});
  }
  context_.fleets[app].edit(id, [&](Server& server) { server.add_exit(exit); });
  publish_later(line);
}

void Gateway::take_status(Line& line, const Json& frame) {
  auto status = read_json(frame["status"], wire::read_status);
  if (!status) {
    return context_.note(
        {Level::warn, cat("ignoring a status from ", line.address.server, ": ", status.error().message)});
  }
  bool casual = false;
  context_.fleets[line.address.app].edit(line.address.server, [&](Server& server) {
    casual = is_casual(server.status, *status);
    if (server.status.in_use && !status->in_use) server.idle_since = context_.now();
    const auto is_out = [](const wire::Status& one) { return one.lifecycle.state == wire::State::draining; };
    if (is_out(server.status) != is_out(*status)) server.rotation_since = context_.now();
    server.status = std::move(*status);
    server.updated_at = context_.now();
  });
  casual ? publish_later(line) : publish(line.address, line.owner_revision);
  reported_(line.address, false);
}

void Gateway::hang_up(LineId id, const std::string& why) {
  const auto gone = lines_.extract(id);
  const Line& line = gone.mapped();
  const auto current = welcomed_.find(line.address);
  if (current == welcomed_.end() || current->second != id) return;
  welcomed_.erase(current);
  context_.note({Level::info, cat(line.address.app, "/", line.address.server, " disconnected: ", why)});
  context_.fleets[line.address.app].edit(line.address.server, [&](Server& server) {
    if (server.owner == context_.store.instance()) server.hung_up_at = context_.now();
  });
  if (!line.leaving) publish(line.address, line.owner_revision);
}

void Gateway::publish(const Address& address, int64_t owner_revision) {
  unpublished_.erase(address);
  const Server* server = context_.fleets[address.app].find(address.server);
  if (server == nullptr) return;
  Transaction write;
  write.expect(Roster::owner_key(address.app, address.server), owner_revision);
  write.put(Roster::record_key(address.app, address.server), to_json(*server));
  context_.store.commit(std::move(write), [this, address, owner_revision](Outcome outcome) {
    if (outcome == Outcome::unavailable) unpublished_[address] = std::max(unpublished_[address], owner_revision);
  });
}

void Gateway::publish_later(const Line& line) {
  unpublished_[line.address] = line.owner_revision;
  if (!publish_timer_.armed()) publish_timer_.after(kCasualWriteDelay, [this] { publish_waiting(); });
}

void Gateway::publish_waiting() {
  if (!context_.store.available()) return;
  for (const auto& [address, owner_revision] : std::exchange(unpublished_, {})) publish(address, owner_revision);
}

void Gateway::ask(const Address& to, const Json& frame, const std::string& from, Peer::Replied replied) {
  Line* line = find(to);
  if (line == nullptr || line->leaving) return replied(offline());
  const std::string& type = frame["type"].text();
  if (type == kPing) return line->peer->ping(std::move(replied));
  if (type == kListArtifacts) {
    return replied(
        Json{{"artifacts", Json::array_of(line->artifacts, [](const auto& entry) { return Json(entry.second); })}});
  }
  if (type == kDismiss) {
    line->peer->close("agent_deleted");
    return replied({});
  }
  if (type.starts_with("watch_")) {
    line->lessees.add(from, context_.now());
    line->peer->send(frame);
    return replied({});
  }
  line->peer->request(frame, [this, to, replied = std::move(replied)](const wire::Reply& reply) {
    // So that whoever asked, on whichever instance, finds the index as the reply left it.
    if (const auto waiting = unpublished_.find(to); waiting != unpublished_.end()) publish(to, waiting->second);
    replied(reply);
  });
}

Json Gateway::config_for(const Server& server, const Json& agent_config) {
  if (server.can.capacities) return agent_config;
  // We cannot see its file, so the counters that it reports stand in for those.
  std::vector<config::Counter> reported;
  for (const auto& [name, counter] : server.status.counters) {
    reported.push_back({name, std::min(counter.capacity, config::kMaxCapacity)});
  }
  return config::without_capacities(agent_config, std::move(reported));
}

void Gateway::push_config(const std::string& app) {
  const Json agent_config = directives_.agent_config(app);
  for (auto line = welcomed_.lower_bound({app}); line != welcomed_.end() && line->first.app == app; ++line) {
    const Server* server = context_.fleets[app].find(line->first.server);
    if (server == nullptr) continue;
    lines_.at(line->second).peer->request(wire::to_json(wire::SetConfig{config_for(*server, agent_config)}), nullptr);
  }
}

void Gateway::close_where(const std::function<bool(const std::string&, const std::string&)>& unwanted,
                          const std::string& reason, MessageSocket::Code code) {
  std::vector<LineId> ids;
  for (const auto& [id, line] : lines_) {
    if (unwanted(line.address.app, line.origin.credential)) ids.push_back(id);
  }
  for (const LineId id : ids) {
    if (const Line* line = find(id)) line->peer->close(reason, code);
  }
}

}  // namespace fleet::service
