#include "service/fleet/gateway.h"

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

Gateway::Gateway(Context& context, Roster& roster, Directives& directives, Retirements& retirements,
                 Switchboard& switchboard, Counts& counts)
    : context_(context),
      roster_(roster),
      directives_(directives),
      retirements_(retirements),
      switchboard_(switchboard),
      counts_(counts),
      scribe_(context),
      receipt_timer_(context.scheduler) {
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
  lines_[id] = {id,
                {app},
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
  } else if (type == wire::kMatchReports) {
    if (take_matches(line, frame)) scribe_.write(line.address, line.owner_revision);
  } else if (type == "shutdown") {
    line.leaving = true;
    context_.fleets[app].edit(id, [&](Server& server) { server.hung_up_at = context_.now(); });
    Transaction with;
    retirements_.add_departure(app, id, with);
    scribe_.hurry(line.address);
    roster_.forget(app, id, line.owner_revision, "shutdown", std::move(with));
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
  std::vector<store::Entry> entries;
  context_.fleets[app].edit(id, [&](Server& server) {
    server.add_exit(exit);
    Annals(line.address.app, context_.now(), entries).exited(server, exit);
  });
  if (take_matches(line, {}, std::move(entries))) scribe_.write_later(line.address, line.owner_revision);
}

// False if that has cost the agent its line.
bool Gateway::take_matches(Line& line, const Json& frame, std::vector<store::Entry> entries) {
  if (!context_.store.keeps_history()) return true;
  const auto& reports = frame["matches"].items();
  const bool is_few = reports.size() <= wire::kMaxUnkeptReports;
  Server* server = reports.empty() ? nullptr : context_.fleets[line.address.app].find_to_annotate(line.address.server);
  Task kept;
  if (is_few && server != nullptr) {
    for (const Json& one : reports) {
      const auto report = read_json(one, wire::read_match_report);
      if (report) Annals(line.address.app, context_.now(), entries).reported(*server, *report);
      if (!report) {
        context_.note({Level::warn, cat("ignoring a match of ", line.address.server, ": ", report.error().message)});
      }
    }
    kept = [this, id = line.id, through = frame["matches_through"].integer()] { owe_receipt(id, through); };
  }
  if (is_few && scribe_.add(line.address, line.owner_revision, std::move(entries), std::move(kept))) return true;
  line.peer->close("rate_limited");
  return false;
}

void Gateway::owe_receipt(LineId id, int64_t through) {
  receipts_.emplace_back(id, through);
  // An agent that is leaving stays until it has its receipt.
  const Time due = context_.now() + (leavers_.contains(id) ? 0ms : kReceiptDelay);
  if (due < receipt_timer_.due()) receipt_timer_.at(due, [this] { send_receipts(); });
}

void Gateway::send_receipts() {
  const std::map<LineId, int64_t> newest(receipts_.rbegin(), receipts_.rend());
  receipts_.clear();
  for (const auto& [id, through] : newest) {
    if (const Line* line = find(id)) line->peer->send({{"type", "matches_kept"}, {"through", through}});
  }
}

void Gateway::take_status(Line& line, const Json& frame) {
  auto status = read_json(frame["status"], wire::read_status);
  if (!status) {
    return context_.note(
        {Level::warn, cat("ignoring a status from ", line.address.server, ": ", status.error().message)});
  }
  Index& fleet = context_.fleets[line.address.app];
  const Server* known = fleet.find(line.address.server);
  if (known != nullptr) bar_proxys_address(*known, *status);
  if (known != nullptr && frame["matches"].is_null() && differs_only_in_counts(known->status, *status)) {
    fleet.recount(*known, std::move(status->counters), context_.now());
    counts_.changed(line.address);
    return reported_(line.address, false);
  }
  bool casual = false;
  std::vector<store::Entry> entries;
  fleet.edit(line.address.server, [&](Server& server) {
    casual = is_casual(server.status, *status);
    if (server.status.in_use && !status->in_use) server.idle_since = context_.now();
    const auto is_out = [](const wire::Status& one) { return one.lifecycle.state == wire::State::draining; };
    if (is_out(server.status) != is_out(*status)) server.rotation_since = context_.now();
    if (context_.store.keeps_history()) {
      Annals(line.address.app, context_.now(), entries).status_changes(server, *status);
    }
    if (status->leaving && leavers_.insert(line.id).second) receipt_timer_.after(0ms, [this] { send_receipts(); });

    server.status = std::move(*status);
    server.updated_at = context_.now();
  });
  if (!take_matches(line, frame, std::move(entries))) return;
  if (!casual || !frame["matches"].is_null()) {
    scribe_.write(line.address, line.owner_revision);

  } else {
    scribe_.write_later(line.address, line.owner_revision);
  }
  reported_(line.address, false);
}

void Gateway::hang_up(LineId id, const std::string& why) {
  const auto gone = lines_.extract(id);
  const Line& line = gone.mapped();
  leavers_.erase(id);
  const auto current = welcomed_.find(line.address);
  if (current == welcomed_.end() || current->second != id) return;
  welcomed_.erase(current);
  context_.note({Level::info, cat(line.address.app, "/", line.address.server, " disconnected: ", why)});
  context_.fleets[line.address.app].edit(line.address.server, [&](Server& server) {
    if (server.owner == context_.store.instance()) server.hung_up_at = context_.now();
  });
  if (!line.leaving) scribe_.write(line.address, line.owner_revision);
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
  send_owed_config(*line);
  line->peer->request(frame, [this, to, replied = std::move(replied)](const wire::Reply& reply) {
    if (!reply && reply.error().code == wire::lost().code) ++unanswered_;
    // So that whoever asked, on whichever instance, finds the index as the reply left it.
    scribe_.hurry(to);
    counts_.hurry(to);
    replied(reply);
  });
}

// A large fleet gets it over several turns, but each agent before anything else that it is asked.
void Gateway::push_config(const std::string& app) {
  const auto agent_config = std::make_shared<const Json>(directives_.agent_config(app));
  std::vector<LineId> ids;
  for (auto& [id, line] : lines_) {
    if (line.owner_revision == 0 || line.address.app != app) continue;
    line.owed_config = agent_config;
    ids.push_back(id);
  }
  context_.slices.for_each(std::move(ids), [this](LineId id) {
    if (Line* line = find(id)) send_owed_config(*line);
  });
}

void Gateway::send_owed_config(Line& line) {
  const std::shared_ptr<const Json> owed = std::exchange(line.owed_config, nullptr);
  if (owed) line.peer->request(wire::to_json(wire::SetConfig{*owed}), nullptr);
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
