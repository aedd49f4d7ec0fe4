#include "sdk_gamelift/game_session.h"

#include "config/sdk_environment.h"

namespace fleet::sdk_gamelift {

namespace {

using session::Admission;

constexpr std::string_view kArnPrefix = "arn:aws:gamelift:us-east-1::";
constexpr std::string_view kQueueKind = "matchmakingconfiguration/";
constexpr size_t kMaxArnLength = 512;

// In the order of Admission::State.
constexpr std::array<std::string_view, 4> kPlayerStatuses = {"RESERVED", "ACTIVE", "COMPLETED", "TIMEDOUT"};

struct PlayerFilter {
  explicit PlayerFilter(const Field& request)
      : player(request["PlayerId"].text_or("", 0, kMaxArnLength)),
        id(request["PlayerSessionId"].text_or("", 0, kMaxArnLength)) {
    if (const Field status = request.unless_empty("PlayerSessionStatusFilter")) {
      state = status.choice<Admission::State>(kPlayerStatuses);
    }
  }

  bool admits(const Admission& one) const {
    return (player.empty() || one.player == player) && (id.empty() || one.id == id) && (!state || one.state == state);
  }

  std::string player;
  std::string id;
  std::optional<Admission::State> state;
};

}  // namespace

GameSession::GameSession(session::SharedView view, int64_t seats, std::vector<std::string> team_names)
    : lineup(std::move(team_names)),
      view_(std::move(view)),
      context_(*view_->session_context, "gameSessionData"),
      seats_(seats) {
  lineup.add_roster_of(*view_->session_context);
  if (context_.parsed["matchmaker"].is_true() && context_.parsed["sessionSize"].integer() > 0) {
    seats_ = context_.parsed["sessionSize"].integer();
    queue_ = context_.parsed["queue"].text();
  }
  seats_ = std::max(seats_, lineup.size());
}

std::string GameSession::arn() const { return cat(kArnPrefix, "gamesession/", config::kGameLiftFleetId, "/", id()); }

Json GameSession::whereabouts() const {
  const std::vector<wire::Port>& ports = view_->identity.ports;
  return {{"GameSessionId", arn()},
          {"FleetId", config::kGameLiftFleetId},
          {"IpAddress", view_->address},
          {"DnsName", view_->address},
          {"Port", ports.empty() ? 0 : ports.front().port}};
}

Json GameSession::common_fields() const {
  const Json matchmaker_data{{"matchId", id()},
                             {"matchmakingConfigurationArn", cat(kArnPrefix, kQueueKind, queue_)},
                             {"teams", lineup.teams()}};
  return whereabouts().merge({{"GameSessionData", context_.data},
                              {"GameProperties", context_.properties},
                              {"MatchmakerData", lineup.size() > 0 ? matchmaker_data.dump() : ""},
                              {"MaximumPlayerSessionCount", std::min<int64_t>(seats_, INT32_MAX)}});
}

Json GameSession::creation() const {
  return Json{{"Action", "CreateGameSession"}, {"GameSessionName", context_.parsed["name"].text()}}.merge(
      common_fields());
}

Json GameSession::update(std::string_view reason) const {
  return {{"Action", "UpdateGameSession"},
          {"UpdateReason", reason},
          {"BackfillTicketId", backfill_ticket},
          {"GameSession", common_fields().add("Name", context_.parsed["name"].text())}};
}

// A page's token is the id of the first player session after it.
Json GameSession::describe_players(const std::vector<Admission>& all, const Field& request) const {
  constexpr size_t kMaxPageBytes = 1 << 20;
  constexpr int64_t kUsualPage = 50;
  const PlayerFilter filter(request);
  const int64_t limit = request.unless_empty("Limit").integer_or(kUsualPage, 1, INT32_MAX);
  const std::string token = request["NextToken"].text_or("", 0, kMaxArnLength);
  auto one = token.empty() ? all.begin() : std::ranges::find(all, token, &Admission::id);
  if (!token.empty() && one == all.end()) request["NextToken"].fail("is not one that this match has given");

  Json page = Json::array();
  for (size_t bytes = 0; one != all.end(); ++one) {
    if (!filter.admits(*one)) continue;
    if (std::ssize(page.items()) == limit || bytes > kMaxPageBytes) {
      return {{"PlayerSessions", page}, {"NextToken", one->id}};
    }
    Json described = whereabouts().merge({{"PlayerId", one->player},
                                          {"PlayerSessionId", one->id},
                                          {"Status", name_of(one->state, kPlayerStatuses)},
                                          {"CreationTime", one->created_at}});
    if (one->is_over()) described.add("TerminationTime", one->ended_at);
    if (one->context) {
      sdk::FlatContext hold(*one->context, "playerData");
      bytes += hold.data.size();
      described.add("PlayerData", std::move(hold.data));
    }
    page.push(std::move(described));
  }
  return {{"PlayerSessions", std::move(page)}};
}

wire::Joinable GameSession::read_backfill(const Field& request, int64_t room) {
  const Field arn = request["MatchmakingConfigurationArn"];
  const std::string named = arn.text(1, kMaxArnLength);
  const size_t kind = named.find(kQueueKind);
  queue_ = kind == std::string::npos ? named : named.substr(kind + kQueueKind.size());
  if (queue_.empty() || count_characters(queue_) > wire::kMaxQueueLength) {
    arn.fail(cat("must end in a queue's name, of 1 to ", wire::kMaxQueueLength, " characters"));
  }
  lineup.replace_with(request["Players"]);
  wire::Joinable record{.session = id(),
                        .queue = queue_,
                        .open_seats = std::min({seats_ - lineup.size(), room, wire::kMaxSessionSize}),
                        .ttl = 60s};
  if (record.open_seats <= 0) request["Players"].fail(cat("leave none of the match's ", seats_, " seats open"));
  lineup.describe(record);
  return record;
}

}  // namespace fleet::sdk_gamelift
