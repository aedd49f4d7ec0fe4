#include "node/ankor/core/game_run.h"

#include <algorithm>

#include "base/text.h"
#include "wire/reports.h"

namespace fleet::node::ankor {

namespace {

// A controller takes no code that the protocol lacks.
constexpr auto kPluginErrors = std::to_array<std::string_view>(
    {"command_blocked", "no_match", "not_in_warmup", "team_empty", "no_backup", "not_live", "at_halftime",
     "between_rounds", "plugin_offline", "plugin_status_timeout", "invalid_request", "unsupported_request", "failed"});

Error plugin_offline() { return {"the game is not connected to the node", "plugin_offline"}; }

}  // namespace

GameRun::GameRun(const Context& context, const SlotOccupant& occupant, bool is_adopted)
    : context_(context), id_(occupant.id), run_(*occupant.run), is_adopted_(is_adopted) {
  // Silence alone does not end a game that has been ready, since a match may be on.
  if (!run_.was_ready) await_ready();
}

void GameRun::await_ready() {
  if (start_timeout_.armed()) return;
  start_timeout_.after(kStartTimeout, [this] { context_.slots.end(id_, wire::LaunchEnd::start_timeout); });
}

void GameRun::accept_agent(std::unique_ptr<MessageSocket> socket) {
  if (agent_ && !run_.has_plugin) went_offline();
  const auto take_frame = [this](const Json& frame) {
    game_status_.has_started = true;
    if (run_.has_plugin) return report();
    game_status_.is_online = true;
    take(frame);
  };
  const Task gone = [this] {
    agent_.reset();
    if (!run_.has_plugin) went_offline();
  };
  agent_.emplace(context_.scheduler, std::move(socket), run_.map_name, PluginAdapter::Events{take_frame, gone});
}

void GameRun::accept_plugin(std::unique_ptr<MessageSocket> socket) {
  hang_up(MessageSocket::normal);
  plugin_ = std::move(socket);
  plugin_->start({.message =
                      [this](std::string_view text) {
                        if (const auto frame = wire::parse_frame(text)) take(*frame);
                      },
                  .pulse = [](bool) {},
                  .closed = [this](uint16_t, const std::string&) { hang_up(MessageSocket::normal); }});
  game_status_.has_started = game_status_.is_online = true;
  report();
  acknowledge();
}

void GameRun::hang_up(MessageSocket::Code code) {
  if (!plugin_) return;
  std::exchange(plugin_, nullptr)->close(code, "");
  went_offline();
  if (gone_) socket_drain_.after(0ms, gone_);
}

void GameRun::went_offline() {
  game_status_.is_online = false;
  empty_since_ = kNever;
  report();
  while (!requests_.empty()) answer(std::string(requests_.begin()->first), plugin_offline());
}

void GameRun::end(Task gone) {
  agent_.reset();
  went_offline();
  gone_ = std::move(gone);
  socket_drain_.after(plugin_ ? kSocketDrain : 0ms, [this] {
    if (plugin_) return hang_up(MessageSocket::normal);
    const Task last_call = gone_;  // A copy, since it may destroy this object.
    last_call();
  });
}

void GameRun::ask(Json request, Answered answered) {
  if (!game_status_.is_online) return answered(plugin_offline());
  const std::string id = cat(++last_request_id_);
  PendingRequest& asked = requests_.try_emplace(id, context_.scheduler).first->second;
  asked.answered = std::move(answered);
  asked.timeout.after(kAnswerTimeout,
                      [this, id] { answer(id, Error{"the game did not answer in 10 s", "plugin_status_timeout"}); });
  request.add("request_id", id);
  if (run_.has_plugin) {
    plugin_->send(request.dump());
  } else {
    agent_->send(request);
  }
}

void GameRun::answer(const std::string& request_id, const wire::Reply& reply) {
  if (const auto asked = requests_.extract(request_id)) asked.mapped().answered(reply);
}

void GameRun::take(const Json& frame) {
  const std::string& type = frame["type"].text();
  if (type == "server_status") return take_status(frame);
  if (type == "command_result") return take_result(frame);
  if (type == "event") return take_event(frame);
  if (type == "phase_change" || type == "score" || type == "backup") {
    return context_.relay(Json(frame).set("allocation_id", id_));
  }
  if (type == "quitting" && !quit_timeout_.armed()) {
    quit_timeout_.after(kQuitTimeout, [this] { context_.slots.end(id_, wire::LaunchEnd::quit_timeout); });
  }
}

void GameRun::take_status(const Json& frame) {
  constexpr size_t kMaxStatusBytes = 64 << 10;
  if (const Json& error = frame["config_error"]; !error.is_null()) {
    context_.slots.end(id_, wire::LaunchEnd::config_rejected, wire::as_detail(error.text()));
  } else if (!game_status_.is_ready) {
    if (frame["ready"].is_true()) {
      became_ready(frame);
    } else {
      await_ready();
    }
  }
  if (const std::string& id = frame["server_steam_id"].text(); game_status_.is_ready && is_digits(id, 17, 17)) {
    game_status_.steam_id = id;
  }
  report();
  if (!frame["players"].items().empty()) empty_since_ = kNever;

  const Json state = frame.without("type").without("request_id");
  answer(frame["request_id"].text(), state.dump().size() <= kMaxStatusBytes
                                         ? wire::Reply(state)
                                         : Error{"the game's status is over 64 KiB", "failed"});
}

void GameRun::became_ready(const Json& status) {
  game_status_.is_ready = true;
  start_timeout_.cancel();
  if (run_.has_plugin) {
    if (run_.idle_limit > 0s) poll_players();
    return;
  }
  if (const std::string& detail = status["fleet"]["detail"].text(); !detail.empty()) {
    context_.note({Level::warn, cat(id_, ": ", detail)});
  }
  if (run_.commands.empty()) return;
  ask({{"type", "exec"}, {"command", join(run_.commands, "\n")}}, [this](const wire::Reply& reply) {
    if (!reply) {
      context_.note({Level::warn, cat(id_, " may not have run its launch's commands: ", reply.error().message)});
    }
  });
}

// A game counts as empty only while every poll is answered with no players.
void GameRun::poll_players() {
  polling_.after(std::clamp<Millis>(run_.idle_limit / 10, 1s, 10s), [this] { poll_players(); });
  ask({{"type", "get_server_status"}}, [this](const wire::Reply& state) {
    const Time now = context_.scheduler.now();
    const bool is_empty = state && (*state)["players"] == Json::array();
    empty_since_ = is_empty ? std::min(empty_since_, now) : kNever;
    if (is_empty && now >= empty_since_ + run_.idle_limit) context_.slots.end(id_, wire::LaunchEnd::idle_empty);
  });
}

void GameRun::take_result(const Json& frame) {
  const std::string& id = frame["request_id"].text();
  if (frame["error"].is_null()) return answer(id, {});
  const std::string& code = frame["error"].text();
  const std::string& detail = frame["detail"].text();
  answer(id, Error{detail.empty() ? code : detail,
                   std::ranges::count(kPluginErrors, code) > 0 ? ErrorCode::foreign(code) : "failed"});
}

void GameRun::take_event(const Json& frame) {
  const int64_t seq = whole_number(frame["seq"]).value_or(-1);
  // If a journal was lost, the plugin no longer has what had been acknowledged.
  const Journal::Position position =
      context_.journal.position(id_).value_or(Journal::Position{is_adopted_ ? seq : 0, is_adopted_ ? seq : 0});
  if (seq < 0 || seq > std::min(position.taken, wire::kLastEventNumber)) return hang_up(MessageSocket::normal);
  if (seq < position.taken) return;
  std::string event = frame["event"].dump();
  if (event.size() > kMaxEventBytes) return hang_up(MessageSocket::too_big);
  if (position.taken - position.stored >= kMaxUnstoredEvents || position.unstored_bytes >= kMaxUnstoredBytes) {
    return hang_up(MessageSocket::normal);  // The plugin sends its unacknowledged events again.
  }
  context_.journal.append(id_, seq, std::move(event));
}

void GameRun::acknowledge() {
  const auto position = context_.journal.position(id_);
  if (plugin_ && position && position->stored > 0) {
    plugin_->send(Json{{"type", "ack"}, {"to_seq", position->stored - 1}}.dump());
  }
}

}  // namespace fleet::node::ankor
