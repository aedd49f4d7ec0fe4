// Matches' logs and cores: from their agents, and to operators.

#include "wire/evidence.h"
#include "base/text.h"
#include "service/api/handlers.h"
#include "service/history/matches.h"

namespace fleet::api {

namespace {

using files::Evidence;

using StoredPart = Only<"stored", Always<true>>;

void put_evidence(const ApiCall& call) {
  const Evidence::File file{call.app, call.id, call.parts[0], call.parts[1]};
  if (!call.principal.server.empty() && call.principal.server != file.server) {
    return call.respond(failure(403, {"a launch's token is good for its own server alone", "scope"}));
  }
  const int64_t most_bytes = file.kind == wire::kKeptLog ? wire::kMaxKeptLogBytes : wire::kMaxCoreMb << 20;
  const int64_t part = parse_integer(call.parts[2]).value_or(-1);
  if (std::ranges::count(wire::kEvidenceKinds, file.kind) == 0 || part < 0 ||
      part >= wire::evidence_parts(most_bytes)) {
    return call.refuse_input({"the path must end in log or core, and the number of a part that one can have"});
  }
  if (part * wire::kEvidencePartBytes >= call.discovery.files.catalog.policy(call.app).evidence_bytes) {
    return call.respond(failure(422, {"it is larger than all of files.evidenceMb", "files_full"}));
  }
  if (call.exchange->body().empty()) return call.refuse_input({"the body must be the part's bytes"});
  const auto answer = [call, stored = call.answerer_with(StoredPart())](const Result<>& written) {
    // Its agent is to give up at once, since no later try would fare better.
    if (!written && !call.discovery.settings.files) return call.respond(failure(422, written.error()));
    stored(written);
  };
  call.discovery.files.evidence.write(file, part, call.exchange->body(), answer);
}

Result<Json> find_kept(const Result<Json>& match, std::string_view kind) {
  if (!match) return match;
  const Json& kept = (*match)["kept"][kind];
  if (kept["uploaded"].is_true()) return kept;
  const std::string_view advice =
      kind == wire::kKeptLog ? R"(one is kept of a match that has crashed, or of any with "keep": {"log": "always"})"
                             : R"(one is kept of a match that has crashed, with "keep": {"core": true})";
  const std::string why = (*match)["outcome"] == "running" ? "the match has not ended"
                          : (*match)["outcome"] == "lost"  ? "the match was lost with its agent"
                          : kept.is_null()                 ? std::string(advice)
                          : kept["problem"].is_null()      ? "its agent has not delivered it yet"
                                                           : kept["problem"].text();
  return Error{cat("the match has no ", kind, ": ", why), "not_kept"};
}

net::HttpResponse::Pieces parts_of(Evidence& evidence, const Evidence::File& file, int64_t size) {
  const auto read = [&evidence, file, size, part = int64_t{0}](const std::function<void(std::string)>& give) mutable {
    const int64_t expected = std::min(wire::kEvidencePartBytes, size - (part * wire::kEvidencePartBytes));
    evidence.read(file, part++, [give, expected](const Result<std::string>& bytes) {
      give(bytes && std::ssize(*bytes) == expected ? *bytes : "");
    });
  };
  return {static_cast<size_t>(size), read};
}

// Its last part was stored first, so any sweep that has touched it took that. It then gets a refusal, and not a broken
// answer.
void send_evidence(const ApiCall& call, const Evidence::File& file, int64_t size) {
  Evidence& evidence = call.discovery.files.evidence;
  evidence.read(file, wire::evidence_parts(size) - 1, [call, &evidence, file, size](const Result<std::string>& last) {
    if (!last && last.error().code == "blob_missing") {
      return call.answer(Error{
          cat("the match's ", file.kind, " is no longer in Discovery's files: see files.evidenceMb"), "not_kept"});
    }
    if (!last) return call.answer(last.error());
    call.respond(
        {.content_type = file.kind == wire::kKeptLog ? "text/plain; charset=utf-8" : "application/octet-stream",
         .headers = {{"X-Content-Type-Options", "nosniff"}, {"Cache-Control", "no-store"}},
         .pieces = parts_of(evidence, file, size)});
  });
}

void get_evidence(const ApiCall& call, std::string_view kind) {
  if (!has_history(call)) return;
  history::find_match(call.service.context, call.app, call.id, [call, kind](const Result<Json>& match) {
    const Result<Json> kept = find_kept(match, kind);
    if (!kept) return call.answer(kept);
    send_evidence(call, {call.app, (*match)["serverId"].text(), (*kept)["id"].text(), std::string(kind)},
                  (*kept)["size"].integer());
  });
}

void get_match_log(const ApiCall& call) { get_evidence(call, wire::kKeptLog); }
void get_match_core(const ApiCall& call) { get_evidence(call, wire::kKeptCore); }

}  // namespace

void add_evidence_routes(RouteTable& table) {
  constexpr std::string_view kLack = "not_kept, with why; or not_found, for the match";
  table.add("getMatchLog", "GET", "matches/{allocationId}/log", may::kRead, get_match_log)
      .does("What its game printed, each line after its time")
      .responds({200, "Done", shape::text(), "text/plain"})
      .refuses(404, kLack);
  table.add("getMatchCore", "GET", "matches/{allocationId}/core", may::kDeploy, get_match_core)
      .does("Its game's core dump, which holds the deployment's secrets")
      .responds({.status = 200, .description = "Its bytes"})
      .refuses(404, kLack);
  table.add("putEvidence", "PUT", wire::kEvidenceRoute, may::kAgent, put_evidence)
      .does("An agent's upload of one part of a log or a core")
      .takes(Body::unread)
      .takes_up_to(wire::kEvidencePartBytes)
      .answers<StoredPart>()
      .refuses(409, "files_full or no_files")
      .refuses(422, "Discovery has no --files, or the file is larger than files.evidenceMb");
}

}  // namespace fleet::api
