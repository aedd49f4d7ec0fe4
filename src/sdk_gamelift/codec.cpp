#include "sdk_gamelift/codec.h"

#include <algorithm>

#include "io/process.h"

namespace fleet::sdk_gamelift {

namespace {

using sdk::Call;
using session::Server;

constexpr size_t kMaxNameLength = 128;  // Of an action, a request and a backfill's ticket.

Result<Json> done_if(const Result<>& outcome) { return outcome ? Result<Json>() : outcome.error(); }

Json with_outcome(Json reply, const Result<Json>& outcome) {
  if (outcome) return reply.add("StatusCode", 200).merge(*outcome);
  return reply.add("StatusCode", 400).add("ErrorMessage", outcome.error().message);
}

}  // namespace

Codec::Answer Codec::answer(const Call& call, std::string_view message) {
  const auto request = Json::parse(message);
  const auto head = request ? read_json(*request,
                                        [](const Field& top) {
                                          return Json{{"Action", top["Action"].text(1, kMaxNameLength)},
                                                      {"RequestId", top["RequestId"].text(1, kMaxNameLength)}};
                                        })
                            : Error{"the message is not valid JSON: " + request.error().message};
  if (!head) return {with_outcome({}, head).dump()};

  const std::string& id = (*head)["RequestId"].text();
  const auto earlier = std::ranges::find(answered_, id, &decltype(answered_)::value_type::first);
  if (earlier != answered_.end()) return {earlier->second};
  std::string reply = with_outcome(*head, dispatch(call, *request)).dump();
  if ((*head)["Action"] != "DescribePlayerSessions") {
    answered_.emplace_back(id, reply);
    if (answered_.size() > kRememberedAnswers) answered_.pop_front();
  }
  return {std::move(reply), std::exchange(after_sending_, nullptr)};
}

Result<Json> Codec::dispatch(const Call& call, const Json& request) {
  struct Action {
    std::string_view name;
    Handler handle;
    std::string_view session_key;  // Where it names the match that it is about.
  };
  static constexpr auto kActions = std::to_array<Action>({
      {"ActivateServerProcess", &Codec::activate_process},
      {"HeartbeatServerProcess", &Codec::beat},
      {"TerminateServerProcess", &Codec::terminate_process},
      {"ActivateGameSession", &Codec::activate_session, "GameSessionId"},
      {"AcceptPlayerSession", &Codec::change_player<&Server::accept_player>, "GameSessionId"},
      {"RemovePlayerSession", &Codec::change_player<&Server::remove_player>, "GameSessionId"},
      {"UpdatePlayerSessionCreationPolicy", &Codec::set_policy, "GameSessionId"},
      {"DescribePlayerSessions", &Codec::describe_players},
      {"StartMatchBackfill", &Codec::start_backfill, "GameSessionArn"},
      {"StopMatchBackfill", &Codec::stop_backfill, "GameSessionArn"},
  });
  const std::string& name = request["Action"].text();
  const auto* action = std::ranges::find(kActions, name, &Action::name);
  if (action == kActions.end()) return Error{cat(name, " is not served here: this host is fleet-agent, and not AWS")};
  const Result<> known = action->session_key.empty() ? Result<>() : check_session(request[action->session_key]);
  return known ? (this->*action->handle)(call, request) : known.error();
}

Result<> Codec::check_session(const Json& named) const {
  if (!session_) return Error{"this process has no game session"};
  if (named.text() != session_->arn()) return Error{"this process's game session is " + session_->arn()};
  return {};
}

// Players are sent to the agent's --port whatever the game says, so a game that listens elsewhere would get none.
Result<Json> Codec::activate_process(const Call& call, const Json& request) {
  const int64_t port = request["Port"].integer();
  const bool is_astray = port > 0 && !game_ports_.empty() && std::ranges::count(game_ports_, port) == 0;
  const std::string problem = is_astray ? cat("the game listens on port ", port, ", but players are sent to ",
                                              game_ports_.front(), ": pass it {port} in its command")
                                        : "";
  const Result<> taken = call.write([&](Server& server) {
    server.forget_process();
    server.set_notice(Server::Topic::port, problem);
  });
  if (!taken) return taken.error();
  if (is_astray) return Error{problem};
  is_activated_ = true;
  hears_pushes_ = false;
  return {};
}

Result<Json> Codec::beat(const Call& call, const Json& request) {
  hears_pushes_ = is_activated_;
  const bool is_healthy = request["HealthStatus"].is_true();
  return done_if(call.beat({.is_ready = is_activated_ && is_healthy, .is_healthy = is_healthy}));
}

Result<Json> Codec::terminate_process(const Call& call, const Json& /*request*/) {
  is_activated_ = hears_pushes_ = false;
  auto answered = call.shutdown();
  if (!answered) return answered.error();
  after_sending_ = std::move(*answered);
  return {};
}

Result<Json> Codec::activate_session(const Call& call, const Json& /*request*/) {
  activated_session_ = session_->id();
  return done_if(call.write(&Server::loaded, session_->id()));
}

template <auto kChange>
Result<Json> Codec::change_player(const Call& call, const Json& request) {
  return done_if(call.write(kChange, request["PlayerSessionId"].text()));
}

Result<Json> Codec::set_policy(const Call& call, const Json& request) {
  const Json& policy = request["PlayerSessionPolicy"];
  if (policy != "ACCEPT_ALL" && policy != "DENY_ALL") {
    return Error{"PlayerSessionPolicy must be ACCEPT_ALL or DENY_ALL"};
  }
  return done_if(call.write(&Server::set_closed, session_->id(), policy == "DENY_ALL"));
}

Result<Json> Codec::describe_players(const Call& call, const Json& request) {
  if (const Json& named = request["GameSessionId"]; !named.text().empty()) {
    if (const Result<> known = check_session(named); !known) return known.error();
  }
  if (!session_) return Json{{"PlayerSessions", Json::array()}};
  const auto all = call.read([](const Server& server) { return server.ledger().admissions().all(); });
  return read_json(request, [&](const Field& top) { return session_->describe_players(all, top); });
}

Result<Json> Codec::start_backfill(const Call& call, const Json& request) {
  const session::Counter players = call.read([](const Server& server) { return server.ledger().players(); });
  GameSession next = *session_;
  const auto record = read_json(request, [&](const Field& top) {
    next.backfill_ticket = top.unless_empty("TicketId").text_or(io::secure_random().uuid(), 1, kMaxNameLength);
    return next.read_backfill(top, players.capacity - players.count);
  });
  if (!record) return record.error();
  if (const Result<> published = call.write(&Server::publish_joinable, *record); !published) return published.error();
  session_ = std::move(next);
  awaits_backfill_ = true;
  return Json{{"TicketId", session_->backfill_ticket}};
}

Result<Json> Codec::stop_backfill(const Call& call, const Json& request) {
  if (!awaits_backfill_ || request["TicketId"].text() != session_->backfill_ticket) return {};
  awaits_backfill_ = false;
  tell_of_session(session_->update("BACKFILL_CANCELLED"));
  return done_if(call.write(&Server::withdraw_joinable, session_->id()));
}

void Codec::tell_of_session(Json message) { news_.push_back({std::move(message), session_->id()}); }

// A match that is over here may run elsewhere by now, and a game would load again one that it has activated.
bool Codec::is_stale(const Push& push) const {
  if (push.session.empty()) return false;
  if (!session_ || push.session != session_->id()) return true;
  return push.session == activated_session_ && push.message["Action"] == "CreateGameSession";
}

void Codec::follow_session(const Call& call, const session::SharedView& view) {
  if (view->stage.session == (session_ ? session_->id() : AllocationId())) return;
  session_.reset();
  awaits_backfill_ = false;
  if (view->stage.session.empty()) return;
  const auto [seats, teams] = call.read([](const Server& server) {
    return std::pair(server.ledger().players().capacity, server.config().integration.gamelift.teams);
  });
  tell_of_session(session_.emplace(view, seats, teams).creation());
  std::ignore = call.write(&Server::limit_players, session_->seats());
}

void Codec::follow_backfills(const Call& call) {
  std::set<AllocationId> live;
  const auto fresh = call.read([&](const Server& server) {
    std::vector<RawJson> contexts;
    for (const session::Backfill& one : server.ledger().backfills()) {
      live.insert(one.id);
      if (!told_backfills_.contains(one.id)) contexts.push_back(one.context);
    }
    return contexts;
  });
  told_backfills_ = std::move(live);
  if (fresh.empty()) return;
  for (const RawJson& context : fresh) session_->lineup.add_roster_of(context);
  tell_of_session(session_->update("MATCHMAKING_DATA_UPDATED"));
  // To the game an update is its ticket's end, so it would never call off what is left of the offer.
  if (std::exchange(awaits_backfill_, false)) std::ignore = call.write(&Server::withdraw_joinable, session_->id());
}

void Codec::hang_up(const Call& call) const {
  std::ignore = call.write(&Server::set_hung_up, true);
  if (!session_) std::ignore = call.write(&Server::forget_process);
}

std::vector<std::string> Codec::take_news(const Call& call) {
  if (!hears_pushes_) return {};
  const session::SharedView view = call.read(&Server::view);
  follow_session(call, view);
  if (session_) follow_backfills(call);
  if (const Time stop_by = view->stage.stop_asked_by; stop_by != Time() && !std::exchange(is_told_to_stop_, true)) {
    news_.push_back({Json{{"Action", "TerminateProcess"}, {"TerminationTime", stop_by}}});
  }
  std::vector<std::string> messages;
  for (Push& push : std::exchange(news_, {})) {
    if (is_stale(push)) continue;
    messages.push_back(push.message.dump());
    unconfirmed_.push_back(std::move(push));
  }
  return messages;
}

void Codec::confirm_push() {
  if (!unconfirmed_.empty()) unconfirmed_.erase(unconfirmed_.begin());
}

void Codec::resume(const Call& call) {
  std::ignore = call.write(&Server::set_hung_up, false);
  news_.insert(news_.begin(), unconfirmed_.begin(), unconfirmed_.end());
  unconfirmed_.clear();
}

}  // namespace fleet::sdk_gamelift
