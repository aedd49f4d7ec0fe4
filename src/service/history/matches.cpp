#include "service/history/matches.h"

#include <memory>
#include <set>

#include "base/text.h"
#include "service/registry/history_recorder.h"

namespace fleet::history {

namespace {

namespace tags = service::match_tags;

// A start that was told again, to a history that had lost it, has its backfills' players already.
Json with_joiners(Json roster, const Json::Array& joiners) {
  std::set<std::string> known;
  for (const Json& entry : roster.items()) known.insert(entry.dump());
  size_t bytes = roster.dump().size();
  for (const Json& entry : joiners) {
    const std::string text = entry.dump();
    if (known.contains(text)) continue;
    bytes += text.size() + 1;
    if (roster.items().size() >= wire::kMaxRosterEntries || bytes >= wire::kMaxReportedRosterBytes) break;
    roster.push(entry);
  }
  return roster;
}

// Null if the group has neither the match's start nor its end.
Json assemble(const service::ServerIndex& fleet, const std::vector<std::string>& parts) {
  Json match{{"allocationId", nullptr}, {"roster", Json::array()}, {"endedAt", nullptr},  {"result", nullptr},
             {"exit", nullptr},         {"node", nullptr},         {"revision", nullptr}, {"played", Json::array()},
             {"usage", nullptr},        {"trouble", nullptr},      {"verdict", nullptr}};
  Json kept{{"log", nullptr}, {"core", nullptr}};
  Json samples;
  std::map<std::string, Json> files;
  Json last_lines;
  Json::Array joiners;
  for (const std::string& text : parts) {
    const auto part = Json::parse_envelope(text, {"data.result"});
    if (!part) continue;
    Json data = (*part)["data"];
    if (data["roster"].items().empty()) data = data.without("roster");
    // Whoever tells of its end may know less than its start did.
    for (const char* key : {"result", "node", "revision"}) {
      if (data[key].is_null()) data = data.without(key);
    }
    match.merge(data);
    std::ranges::copy((*part)["joiners"].items(), std::back_inserter(joiners));
    if ((*part)["type"] == "match.ended" && !data["roster"].is_null()) joiners.clear();  // Its roster has them.
    if (const Json& file = (*part)["file"]; !file.is_null() && !files[file["id"].text()]["uploaded"].is_true()) {
      files[file["id"].text()] = file;
    }
    if (const Json& lines = (*part)["lastLines"]; !lines.is_null()) last_lines = lines;
    if (const Json& columns = (*part)["samples"]; !columns.is_null()) samples = columns;
    for (const auto& [kind, file] : (*part)["kept"].members()) {
      if (!kept[kind]["uploaded"].is_true()) kept.set(kind, file);
    }
  }
  if (match["allocationId"].is_null()) return {};
  if (!joiners.empty()) match.set("roster", with_joiners(match["roster"], joiners));
  // Its server was given up for lost, and has come back.
  const service::Server* server = fleet.find(ServerId(match["serverId"].text()));
  if (match["outcome"] == "lost" && server != nullptr && server->shows_match(match["allocationId"].text())) {
    match.set("outcome", "running").set("endedAt", nullptr);
  }
  return match.add("files", Json::array_of(files, [](const auto& entry) { return entry.second; }))
      .add("kept", kept)
      .add("samples", samples)
      .add("lastLines", last_lines);
}

// Walks the narrowest of the query's tags, and tests the others.
class Search : public std::enable_shared_from_this<Search> {
 public:
  Search(service::Context& context, const std::string& app, MatchQuery query, service::Answered done)
      : context_(context),
        query_(std::move(query)),
        done_(std::move(done)),
        scan_{app, narrowest_tag(), query_.after, query_.before, query_.limit, true} {}

  void go_on() {
    context_.store.scan(scan_, [self = shared_from_this()](const Result<store::ScanResult>& scan_result) {
      scan_result ? self->take(*scan_result) : self->done_(scan_result.error());
    });
  }

 private:
  static constexpr int kMaxScans = 10;
  static constexpr size_t kMaxPageBytes = 4 << 20;

  std::string narrowest_tag() const {
    if (!query_.player.empty()) return tags::player(query_.player);
    if (!query_.played.empty()) return tags::played(query_.played);
    if (!query_.server.empty()) return tags::server(query_.server);
    if (!query_.trouble.empty()) return tags::trouble(query_.trouble);
    if (!query_.outcome.empty() && query_.outcome != "completed") return tags::outcome(query_.outcome);
    return query_.deployment.empty() ? tags::kAll : tags::deployment(query_.deployment);
  }

  bool admits(const Json& match) const {
    const auto has = [&](const char* key, const std::string& wanted) {
      return wanted.empty() || match[key].text() == wanted;
    };
    const bool has_played = query_.played.empty() || !match["played"].find("playerId", query_.played).is_null();
    const bool has_trouble =
        query_.trouble == tags::kAnyTrouble ? !match["trouble"].is_null() : has("trouble", query_.trouble);
    return !match.is_null() && has_played && has_trouble && has("serverId", query_.server) &&
           has("deployment", query_.deployment) && has("outcome", query_.outcome);
  }

  bool is_full() const { return page_.size() == query_.limit || bytes_ >= kMaxPageBytes; }

  void take(const store::ScanResult& scan_result) {
    for (const store::ScanRow& scan_row : scan_result.found) {
      if (is_full()) return answer(true);
      scan_.before = scan_row.seq;
      const Json match = assemble(context_.fleets[scan_.app], scan_row.texts);
      if (!admits(match)) continue;
      RawJson text{match.without("lastLines").without("samples").dump()};
      bytes_ += text.text.size();
      page_.emplace_back(std::move(text));
    }
    scan_.limit = MatchQuery::kMaxLimit;
    scan_result.has_more && !is_full() && ++scans_ < kMaxScans ? go_on() : answer(scan_result.has_more);
  }

  void answer(bool has_more) {
    done_(encode(MatchPage{.matches = {std::move(page_)}, .next = has_more ? cat(scan_.before) : ""}));
  }

  service::Context& context_;
  const MatchQuery query_;
  const service::Answered done_;
  store::Scan scan_;
  Json::Array page_;
  size_t bytes_ = 0;
  int scans_ = 0;
};

}  // namespace

void find_match(service::Context& context, const std::string& app, const std::string& id,
                const service::Answered& done) {
  // The tag of an id that may be shared leads to whole groups. Any other is on each entry of one.
  const bool is_shared = tags::may_be_shared(id);
  context.store.scan(
      {.app = app, .tag = tags::id(id), .limit = is_shared ? 1 : 2 * store::kMaxParts, .of_groups = is_shared},
      [&context, app, done](const Result<store::ScanResult>& scan_result) {
        if (!scan_result) return done(scan_result.error());
        std::vector<std::string> parts;
        for (const store::ScanRow& scan_row : scan_result->found) {
          parts.insert(parts.end(), scan_row.texts.begin(), scan_row.texts.end());
        }
        const Json match = assemble(context.fleets[app], parts);
        done(match.is_null() ? Result<Json>(service::not_found("match")) : match);
      });
}

void find_matches(service::Context& context, const std::string& app, const MatchQuery& query,
                  const service::Answered& done) {
  std::make_shared<Search>(context, app, query, done)->go_on();
}

}  // namespace fleet::history
