#include "service/registry/history_recorder.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "service/registry/event_data.h"

namespace fleet::service {

namespace {

using wire::MatchOutcome;

EventServer introduce(const Server& server) {
  return {.id = server.identity.id.str(),
          .deployment = server.deployment_info.deployment,
          .version = server.identity.version,
          .location = server.location()};
}

MatchEnded ending_of(const MatchStarted& match, const wire::MatchReport& report) {
  MatchEnded ended{.match = match, .ended_at = report.ended_at, .result = report.result};
  if (report.exit) ended.exit = {*report.exit};
  for (const auto& [player, joined_at, left_at] : report.visits) {
    ended.played.push_back({player, joined_at, left_at == kNever ? std::nullopt : std::optional(left_at)});
  }
  if (report.usage) ended.usage = UsageAnswer::of(*report.usage);
  Verdict verdict = Verdict::on(report);
  if (verdict.trouble) ended.trouble = name_of(*verdict.trouble, kMatchTroubles);
  ended.verdict = std::move(verdict.words);
  return ended;
}

void add_player_tags(const Json& roster, std::vector<std::string>& tags) {
  const size_t most = tags.size() + (2 * wire::kMaxRosterEntries);
  const auto add = [&](const Json& id) {
    if (!id.is_null() && tags.size() < most) tags.push_back(match_tags::player(id.number() ? id.dump() : id.text()));
  };
  for (const Json& entry : roster.items()) {
    add(entry["playerId"]);
    std::ranges::for_each(entry["playerIds"].items(), add);
  }
}

void add_evidence_tags(const MatchEnded& ended, std::vector<std::string>& tags) {
  std::set<std::string> players;
  for (const VisitAnswer& visit : ended.played) {
    if (players.insert(visit.player).second) tags.push_back(match_tags::played(visit.player));
  }
  if (ended.trouble.empty()) return;
  tags.push_back(match_tags::trouble(ended.trouble));
  tags.push_back(match_tags::trouble(match_tags::kAnyTrouble));
}

// `lost` is a guess, ours or that of whoever found a result on the server's disk, so the agent's own word may follow
// it.
std::string part_of(const wire::MatchReport& report) {
  if (report.outcome == MatchOutcome::running) return "running";
  if (report.outcome != MatchOutcome::lost) return "ended";
  return report.result.text.empty() ? "lost" : "lost_with_result";
}

std::string subject_of(const ServerId& server, const AllocationId& match) {
  return match_tags::may_be_shared(match.str()) ? cat("own:", match, ":", server) : match_tags::id(match.str());
}

bool is_among(const std::vector<wire::SessionStatus>& sessions, const AllocationId& id) {
  return std::ranges::find(sessions, id, &wire::SessionStatus::id) != sessions.end();
}

// For a match that no status has shown.
void await_if_unknown(Server& server, const wire::SessionStatus& match) {
  if (is_among(server.status.sessions, match.id) || is_among(server.awaited, match.id)) return;
  if (server.awaited.size() < wire::kMaxUnkeptReports) server.awaited.push_back(match);
}

bool is_accounted_for(const Server* server, const AllocationId& match) {
  return server != nullptr && (server->shows_match(match.str()) || is_among(server->awaited, match));
}

// As far as a `match.started` event tells of it, with that match as one whose end is awaited.
Server server_in(const Json& started) {
  Server server;
  server.identity.id = ServerId(started["serverId"].text());
  server.identity.version = started["version"].text();
  server.deployment_info.deployment = started["deployment"].text();
  server.status.meta["location"] = started["location"].text();
  server.awaited.push_back(
      {.id = decode<AllocationId>(started["allocationId"]), .started_at = decode<Time>(started["startedAt"])});
  return server;
}

}  // namespace

store::Entry event_of(const std::string& app, std::string_view type, Time now, Json data) {
  return {app, Json{{"type", type}, {"timestamp", rfc3339(now)}, {"data", std::move(data)}}.dump()};
}

void HistoryRecorder::joined(const Server& server) {
  entries_.push_back(event_of(app_, "server.joined", now_, encode(ServerJoined{introduce(server), server.endpoint()})));
}

void HistoryRecorder::left(const Server& server, int64_t connection, std::string_view why) {
  for (const auto* open : {&server.awaited, &server.status.sessions}) {
    for (const wire::SessionStatus& session : *open) lose(server, session);
  }
  store::Entry& entry =
      entries_.emplace_back(event_of(app_, "server.left", now_, encode(ServerLeft{introduce(server), why})));
  entry.subject = cat("connection:", server.identity.id, ":", server.agent_instance, ":", connection);
  entry.part = "left";
}

void HistoryRecorder::exited(const Server& server, const wire::Exit& exit) {
  if (wire::outcome_after(exit.reason) != MatchOutcome::crashed) return;
  store::Entry& entry =
      entries_.emplace_back(event_of(app_, "server.crashed", now_, encode(ServerCrashed{introduce(server), {exit}})));
  entry.subject = cat("exit:", server.identity.id, ":", epoch_ms(exit.at));
  entry.part = "exit";
}

void HistoryRecorder::status_changes(Server& server, const wire::Status& after) {
  const std::vector<wire::SessionStatus>& before = server.status.sessions;
  if (std::ranges::equal(before, after.sessions, {}, &wire::SessionStatus::id, &wire::SessionStatus::id)) return;
  for (const wire::SessionStatus& session : before) {
    if (!is_among(after.sessions, session.id)) server.awaited.push_back(session);
  }
  while (server.awaited.size() > wire::kMaxUnkeptReports) {
    lose(server, server.awaited.front());
    server.awaited.erase(server.awaited.begin());
  }
}

void HistoryRecorder::reported(Server& server, const wire::MatchReport& report) {
  if (const auto& one = report.file) {
    const Json part = one->is_evidence ? Json{{"kept", Json{{one->name, encode(KeptAnswer{*one})}}}}
                                       : Json{{"file", encode(MatchFileAnswer{*one})}};
    const std::string_view state = one->is_uploaded ? "uploaded:" : one->problem.empty() ? "spooled:" : "unkept:";
    return entries_.push_back({app_, part.dump(), false, subject_of(one->server, report.id),
                               cat(state, one->is_evidence ? one->name : one->id)});
  }
  if (report.backfill > 0) return file_joiners(server, report);
  if (report.outcome != MatchOutcome::running) {
    std::erase_if(server.awaited, [&](const wire::SessionStatus& one) { return one.id == report.id; });
  } else {
    await_if_unknown(server, {.id = report.id, .started_at = report.started_at});
  }
  file(server, report);
}

void HistoryRecorder::await_only(Server& server, const std::vector<AllocationId>& unreported) {
  std::erase_if(server.awaited, [&](const wire::SessionStatus& session) {
    const bool is_lost = std::ranges::count(unreported, session.id) == 0;
    if (is_lost) lose(server, session);
    return is_lost;
  });
  // The server's last instance may yet store the start of one that is new to us. Our guess at its time is used only if
  // the agent goes before it has told us.
  for (const AllocationId& id : unreported) await_if_unknown(server, {.id = id, .started_at = now_});
}

void HistoryRecorder::lose_if_stray(std::string_view event, const ServerIndex& fleet) {
  const auto parsed = Json::parse(event, Json::kMaxEnvelopeDepth);
  if (!parsed || (*parsed)["type"] != "match.started") return;
  const Server then = server_in((*parsed)["data"]);
  const wire::SessionStatus& match = then.awaited.front();
  if (!is_accounted_for(fleet.find(then.identity.id), match.id)) lose(then, match);
}

void HistoryRecorder::lose(const Server& server, const wire::SessionStatus& session) {
  file(server, {.id = session.id, .started_at = session.started_at});
  file(server, {session.id, MatchOutcome::lost, session.started_at, now_});
}

void HistoryRecorder::file_joiners(const Server& server, const wire::MatchReport& report) {
  static_assert(2 * wire::kMaxReportedBackfills <= store::kMaxParts, "they must leave room for the match's files");
  store::Entry entry{.app = app_,
                     .text = Json{{"joiners", report.roster}}.dump(),
                     .is_event = false,
                     .subject = subject_of(server.identity.id, report.id),
                     .part = cat("joiners:", report.backfill),
                     .unless = "ended"};
  add_player_tags(report.roster, entry.tags);
  entries_.push_back(std::move(entry));
}

void HistoryRecorder::file(const Server& server, const wire::MatchReport& report) {
  const bool runs = report.outcome == MatchOutcome::running;
  const std::string subject = subject_of(server.identity.id, report.id);
  const std::string_view outcome = name_of(report.outcome, wire::kMatchOutcomes);
  const MatchStarted match{.server = introduce(server),
                           .id = report.id.str(),
                           .outcome = outcome,
                           .started_at = report.started_at,
                           .roster = {report.roster.items()},
                           .node = server.deployment_info.node,
                           .revision = server.deployment_info.revision};
  const MatchEnded ended = runs ? MatchEnded() : ending_of(match, report);
  store::Entry entry =
      runs ? event_of(app_, "match.started", now_, encode(match)) : event_of(app_, "match.ended", now_, encode(ended));
  entry.subject = subject;
  entry.part = part_of(report);
  entry.unless = "ended";
  entry.tags = {match_tags::kAll, match_tags::server(server.identity.id.str())};
  if (report.outcome != MatchOutcome::completed) entry.tags.push_back(match_tags::outcome(outcome));  // Most are.
  if (!server.deployment_info.deployment.empty()) {
    entry.tags.push_back(match_tags::deployment(server.deployment_info.deployment));
  }
  if (match_tags::may_be_shared(report.id.str())) entry.tags.push_back(match_tags::id(report.id.str()));
  add_player_tags(report.roster, entry.tags);
  add_evidence_tags(ended, entry.tags);
  if (!runs) entry.untag = match_tags::outcome("running");
  entries_.push_back(std::move(entry));
  if (report.usage) {
    const Json samples = encode(SamplesAnswer{report.usage->samples});
    entries_.push_back({app_, Json{{"samples", samples}}.dump(), false, subject, "samples"});
  }
  if (!report.last_lines.empty()) {
    entries_.push_back({app_, Json{{"lastLines", report.last_lines}}.dump(), false, subject, "lines"});
  }
}

}  // namespace fleet::service
