#include "wire/matches.h"

#include "wire/evidence.h"

namespace fleet::wire {

MatchOutcome outcome_after(ExitReason reason) {
  switch (reason) {
    case ExitReason::clean_exit: return MatchOutcome::completed;
    case ExitReason::idle_empty: return MatchOutcome::empty;
    case ExitReason::requested: return MatchOutcome::stopped;
    default: return MatchOutcome::crashed;
  }
}

Json roster_in(const std::vector<RawJson>& contexts) {
  Json roster = Json::array();
  size_t bytes = 0;
  for (const RawJson& context : contexts) {
    const auto parsed = context.text.find("roster") == std::string::npos ? Json() : Json::parse_envelope(context.text);
    if (!parsed) continue;
    for (const Json& given : (*parsed)["roster"].items()) {
      Json entry = given.as<Json::Object>() != nullptr ? given.without("context") : Json{{"playerId", given}};
      bytes += entry.dump().size() + 1;
      if (roster.items().size() == kMaxRosterEntries || bytes >= kMaxReportedRosterBytes) return roster;
      roster.push(std::move(entry));
    }
  }
  return roster;
}

Json to_json(const MatchReport& report) {
  Json written{{"allocation_id", report.id}};
  if (const auto& file = report.file) {
    return written.add("file", {{"id", file->id},
                                {"name", file->name},
                                {"size", file->size},
                                {"server_id", file->server},
                                {"uploaded", file->is_uploaded},
                                {"url", Json::or_null(file->url)},
                                {"evidence", file->is_evidence},
                                {"problem", Json::or_null(file->problem)}});
  }
  written.add("outcome", name_of(report.outcome, kMatchOutcomes)).add("started_at", report.started_at);
  if (report.outcome != MatchOutcome::running) written.add("ended_at", report.ended_at);
  if (report.backfill > 0) written.add("backfill", report.backfill);
  if (!report.roster.items().empty()) written.add("roster", report.roster);
  if (!report.result.text.empty()) written.add("result", report.result);
  if (report.exit) written.add("exit", to_json(*report.exit));
  if (!report.last_lines.empty()) written.add("last_lines", report.last_lines);
  if (report.usage) written.add("usage", encode(*report.usage));
  if (!report.visits.empty()) written.add("visits", encode(report.visits));
  return written;
}

MatchReport read_match_report(const Field& field) {
  constexpr size_t kMaxNameLength = 4096;
  MatchReport report{field["allocation_id"].id<AllocationId>()};
  if (const Field file = field["file"]) {
    report.file = {.id = file["id"].text(1, kMaxIdLength),
                   .name = file["name"].text(0, kMaxNameLength),
                   .size = file["size"].integer(0, INT64_MAX),
                   .server = ServerId(file["server_id"].text(0, kMaxLabelLength)),
                   .is_uploaded = file["uploaded"].boolean_or(false),
                   .url = file["url"].text_or("", 0, 2 * kMaxNameLength),
                   .is_evidence = file["evidence"].boolean_or(false),
                   .problem = file["problem"].text_or("", 0, 4 * kMaxProblemLength)};
    if (report.file->is_evidence) file["name"].choice<size_t>(kEvidenceKinds);
    return report;
  }
  report.outcome = field["outcome"].choice<MatchOutcome>(kMatchOutcomes);
  report.started_at = field["started_at"].time();
  if (report.outcome != MatchOutcome::running) report.ended_at = field["ended_at"].time();
  report.backfill = field["backfill"].integer_or(0, 1, kMaxReportedBackfills);
  field["roster"].items(kMaxRosterEntries);
  report.roster = field["roster"].json();
  if (field["result"]) report.result = {field["result"].json().dump()};
  if (field["exit"]) report.exit = read_exit(field["exit"].json());
  for (const Field& line : field["last_lines"].items(kMaxCrashLines)) {
    report.last_lines.push_back(line.text(0, kMaxCrashBytes));
  }
  if (field["usage"]) report.usage = read_match_usage(field["usage"]);
  for (const Field& visit : field["visits"].items(kMaxVisits)) {
    report.visits.push_back({.player = visit["player_id"].text(0, kMaxListValueLength),
                             .joined_at = visit["joined_at"].time(),
                             .left_at = visit["left_at"] ? visit["left_at"].time() : kNever});
  }
  return report;
}

}  // namespace fleet::wire
