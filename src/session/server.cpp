// How a Server reacts to events. What it shows of itself is in server_outputs.cpp.

#include "session/server.h"

#include "base/text.h"

namespace fleet::session {
namespace {

using wire::ExitReason;

// How long the ladder waits for /shutdown's answer to be taken.
constexpr Millis kShutdownAnswerTimeout = 1s;

Supervisor::Settings supervision(const Setup& setup, const config::Config& config) {
  const auto usual = setup.fleet_member ? config::OnExit::restart : config::OnExit::exit;
  return {config.game.on_exit.value_or(usual) == config::OnExit::restart, config.stop,
          setup.is_sidecar || setup.runs_once};
}

}  // namespace

Server::Server(Setup setup, config::Config config, Time now)
    : setup_(std::move(setup)),
      config_(std::move(config)),
      next_profile_(config_.integration.profile),
      created_at_(now),
      now_(now),
      supervisor_(supervision(setup_, config_), effects_),
      metadata_(setup_.meta),
      health_(config_, now) {
  apply_config();
  publish_view();
  publish_status();
  effects_.clear();
}

Effects Server::step(Time now, const Event& event) {
  now_ = std::max(now_, now);
  if (now_ >= deadline()) advance();
  if (event) event(*this);
  advance();
  publish_view();
  publish_status();
  return std::exchange(effects_, {});
}

Time Server::deadline() const {
  const Time health = supervisor_.running() ? health_.deadline(may_give_up()) : kNever;
  const Time empty = minds_emptiness() ? process_.empty_timer.deadline(config_.recycle.empty) : kNever;
  return std::min({ledger_.deadline(), supervisor_.deadline(), health, process_.shutdown_at, empty, crashes_.deadline(),
                   oldest_session_ends_at()});
}

bool Server::may_give_up() const {
  return setup_.fleet_member && setup_.stops_game() && supervisor_.running() && !supervisor_.recycling() &&
         !supervisor_.stopping();
}

// A game that has counted before starts from 0, unless a console is there to say.
bool Server::game_counts_players() const {
  return process_.names_players || ledger_.counters().is_counted_by_game(config::kPlayers) ||
         (has_counted_players_ && !config_.counts_from_outside());
}

void Server::note_emptiness() {
  wire::Use use = ledger_.use();
  use.has_session |= setup_.runs_once && supervisor_.running() && health_.ready();
  process_.empty_timer.advance(use, game_counts_players(), now_);
}

// An allocation may fill the list too, with players who never come, so it counts once the game has written to it.
void Server::note_players() {
  if (!setup_.fleet_member || !process_.names_players) return;
  const auto listed = [](const SharedLists& lists) {
    const bool has_list = lists && lists->contains(config::kPlayers);
    return has_list ? lists->find(config::kPlayers)->second.values : wire::Values();
  };
  if (const SharedLists& lists = ledger_.lists().all(); lists != process_.noted_lists) {
    match_tracker_.players_changed(listed(std::exchange(process_.noted_lists, lists)), listed(lists), now_);
  }
  if (const TrackedPlayers& tracked = ledger_.tracked(); tracked.ids != process_.noted_players.ids) {
    match_tracker_.players_changed(*std::exchange(process_.noted_players, tracked).ids, *tracked.ids, now_);
  }
}

// A new config ends no session, so a limit is not for those that began before it.
const Session* Server::oldest_limited_session() const {
  if (config_.recycle.max_session == 0s || supervisor_.recycling() || supervisor_.is_stopping_game()) return nullptr;
  const auto oldest = std::ranges::lower_bound(ledger_.sessions(), session_limit_since_, {}, &Session::delivered_at);
  return oldest == ledger_.sessions().end() ? nullptr : &*oldest;
}

Time Server::oldest_session_ends_at() const {
  const Session* oldest = oldest_limited_session();
  return oldest == nullptr ? kNever : oldest->delivered_at + config_.recycle.max_session;
}

// A restart would end a game's other matches too, so one that has others only gets its room back.
void Server::end_overlong_sessions() {
  while (now_ >= oldest_session_ends_at()) {
    const AllocationId id = oldest_limited_session()->id;
    const std::string why = cat("match ", id, " has lasted for maxSessionSeconds");
    if (ledger_.sessions().size() == 1) return recycle(ExitReason::requested, why);
    note(Level::info, why);
    std::ignore = cancel(id);
  }
}

// Nobody has been told of such a match, so Discovery gives it to another server. However it came to that, it counts as
// a crash, or a release that loads nothing would never be rolled back.
void Server::fail_to_load(const AllocationId& id, const std::string& why) {
  note(Level::warn, why);
  ledger_.end(id);
  selections_.revoke(id);
  crashes_.match_crashed(now_);
  match_tracker_.follow(ledger_, wire::MatchOutcome::crashed, now_,
                        wire::Exit{.reason = ExitReason::start_timeout, .detail = why, .at = now_});
}

void Server::fail_loads(std::string_view deed, const AllocationId& only) {
  std::vector<AllocationId> loading;
  for (const Session& session : ledger_.sessions()) {
    if (session.is_loading() && (only.empty() || session.id == only)) loading.push_back(session.id);
  }
  for (const AllocationId& id : loading) fail_to_load(id, cat("the game ", deed, " before it had loaded match ", id));
}

void Server::end_overdue_loads() {
  while (const Session* overdue = ledger_.overdue_session(now_)) {
    const AllocationId id = overdue->id;
    fail_to_load(id, cat("the game did not say within ", whole_seconds(overdue->loads_by - overdue->delivered_at),
                         " s that it had loaded match ", id, "; see integration.loadTimeoutSeconds"));
    if (!has_session()) process_.called_off = id;
  }
}

Json Server::with_loading(Json reply, const AllocationId& session) const {
  const Session* found = ledger_.find_session(session);
  if (found != nullptr && found->is_loading()) reply.set(wire::kLoading, true);
  return reply;
}

void Server::follow_retirement() {
  const std::optional<RetirementNotice> notice = supervisor_.notice();
  if (notice == process_.retirement) return;
  const auto before = std::exchange(process_.retirement, notice);
  const config::OnRetire& on_retire = config_.game.on_retire;
  if (const Result<> set = metadata_.set_retirement_labels(notice ? on_retire.labels : wire::Meta()); !set) {
    note(Level::warn, "game.onRetire.labels are not set: " + set.error().message);
  }
  const bool is_news = notice && (!before || (notice->stops_at != kNever && before->stops_at != notice->stops_at));
  if (is_news && !on_retire.console.empty() && !supervisor_.is_stopping_game()) effects_.emplace_back(*notice);
}

void Server::advance() {
  if (now_ >= ledger_.reserved_until().value_or(kNever)) ready();
  ledger_.advance(now_);
  crashes_.advance(now_);
  if (in_use()) process_.was_of_use = true;
  if (now_ >= process_.shutdown_at) recycle_for_shutdown();
  note_players();

  note_emptiness();
  if (minds_emptiness() && process_.empty_timer.has_lasted(config_.recycle.empty, now_)) {
    recycle(ExitReason::idle_empty, cat("the session had no players for ", config_.recycle.empty.count(), " s"));
  }

  end_overlong_sessions();
  end_overdue_loads();
  if (!process_.called_off.empty() && !in_use()) {
    recycle(ExitReason::requested, cat("session ", std::exchange(process_.called_off, {}), " was called off"));
  }

  if (supervisor_.running()) {
    health_.advance({.integrated = awaits_ready_call(),
                     .said_ready = process_.said_ready && !process_.has_hung_up,
                     .in_use = in_use(),
                     .awaits_port = awaits_port()},
                    now_);
    if (!health_.ready()) process_.was_port_seen_while_ready = false;
    note_emptiness();
    if (const auto reason = health_.verdict(now_); reason && may_give_up()) {
      recycle(*reason, reason == ExitReason::unhealthy
                           ? cat("the game missed ", health_.misses(), " health checks in a row")
                           : cat("the game was not ready within ", config_.start_timeout().count(), " s"));
    }
  }
  supervisor_.set_can_ask(config_.is_led_by_host() && process_.said_ready && !process_.said_shutdown);
  supervisor_.advance(in_use() || process_.shutdown_at != kNever, now_);
  follow_retirement();
  if (supervisor_.has_finished()) match_tracker_.end_all(outcome_after(ExitReason::requested), now_);
  if (supervisor_.stopping() || supervisor_.retiring()) ledger_.joinable().withdraw();
  if (is_ending() && config_.is_agones() && process_.ending_since == Time()) process_.ending_since = now_;
}

void Server::recycle(ExitReason reason, std::string detail) {
  if (setup_.stops_game()) return supervisor_.recycle(reason, std::move(detail));
  // The agent has no process to restart, so it resets only the state that the game sees.
  process_.ended = true;
  publish_view();
  note(Level::info, "starting afresh: " + detail);
  forget_game(reason);
  health_ = Health(config_, now_);
}

wire::MatchOutcome Server::outcome_after(ExitReason reason) const {
  return process_.said_shutdown ? wire::MatchOutcome::completed : wire::outcome_after(reason);
}

void Server::forget_game(ExitReason why, const std::optional<wire::Exit>& exit) {
  ledger_.forget_game();
  match_tracker_.follow(ledger_, outcome_after(why), now_, exit);
  match_tracker_.forget_players();
  metadata_.forget_game();
  selections_.forget_game();
  process_ = {};
  config_.integration.profile = next_profile_;
  apply_config();
}

void Server::ready() {
  process_.said_ready = true;
  ledger_.reserve_until(std::nullopt);
  if (!has_session()) return;
  if (config_.ready_ends_sessions()) {
    fail_loads("called Ready()");
    if (has_session()) crashes_.match_ended();
    ledger_.end_sessions();
    return note_sessions(wire::MatchOutcome::completed);
  }
  hint("Ready() does not end a session: POST /v1/sessions/{id}/ended, or set integration.readyEndsSessions");
}

void Server::forget_process() {
  if (!setup_.reset_on_shutdown || !process_.said_ready) return;
  recycle(ExitReason::requested, "the game's last process has gone");
}

void Server::hint(std::string_view advice) {
  if (hinted_.insert(advice).second) note(Level::info, std::string(advice));
}

void Server::end_session(const AllocationId& id) {
  if (id.empty()) return;
  // PlayFab's SDK cannot be given a second match.
  if (config_.is_playfab() && ledger_.find_session(id) != nullptr) return shutdown();
  fail_loads("ended it", id);
  const size_t before = ledger_.sessions().size();
  ledger_.end(id);
  if (ledger_.sessions().size() < before) crashes_.match_ended();
  note_sessions(wire::MatchOutcome::completed);
}

void Server::health_ping() {
  if (config_.health_check() == config::Check::sdk) probed(true);
}

void Server::allocate_self() {
  if (process_.said_shutdown || process_.ended) return;
  ledger_.reserve_until(std::nullopt);
  if (config_.is_agones()) stamp_allocation();
  if (has_session()) return;
  process_.said_ready = true;
  ledger_.allocate_self(now_);
  session_started(ledger_.sessions().back().id);
}

// Each differs from the last, since a game tells that it has been allocated again by the change.
void Server::stamp_allocation() { process_.allocated_at = std::max(now_, process_.allocated_at + 1ms); }

void Server::session_started(const AllocationId& id) {
  last_session_ = id;
  process_.empty_timer.start_over();  // Its players get the whole wait.
  const size_t before = match_tracker_.running().size();
  note_sessions(wire::MatchOutcome::completed);
  if (match_tracker_.running().size() > before && config_.game.on_session.is_set()) {
    effects_.emplace_back(SessionStarted{ledger_.sessions().back()});
  }
}

void Server::shutdown() {
  const bool only_obeys = supervisor_.stop_asked_by() != Time();  // Which does not make its match a completed one.
  if (process_.ended || process_.said_shutdown || only_obeys) return;
  fail_loads("shut down");
  process_.said_shutdown = true;
  ledger_.reserve_until(std::nullopt);
  if (!setup_.stops_game()) {
    if (setup_.reset_on_shutdown) recycle(ExitReason::requested, why_shut_down());
  } else if (setup_.fleet_member) {
    process_.shutdown_at = now_ + kShutdownAnswerTimeout + config_.shutdown_grace();
  }
}

void Server::shutdown_answered() {
  if (process_.shutdown_at == kNever) return;
  process_.shutdown_at = std::min(process_.shutdown_at, now_ + config_.shutdown_grace());
}

void Server::recycle_for_shutdown() {
  if (process_.shutdown_at == kNever) return;
  process_.shutdown_at = kNever;
  recycle(ExitReason::requested, why_shut_down());
}

void Server::publish_joinable(wire::Joinable record) {
  const Result<> published = ledger_.publish(std::move(record), true, now_);
  if (!published) note(Level::warn, "the joinable record is not live: " + published.error().message);
}

wire::Reply Server::allocate(const wire::Allocate& request) {
  const size_t before = ledger_.sessions().size();
  const Result<> granted = ledger_.allocate(request, draining(), now_);
  if (!granted) return granted.error();
  if (ledger_.sessions().size() > before) {
    session_started(request.id);
    if (config_.is_agones()) stamp_allocation();
  }
  return with_loading({}, request.id);
}

Result<> Server::backfill(const wire::Backfill& request) {
  const size_t before = ledger_.backfills().size();
  Result<> granted = ledger_.backfill(request, draining(), now_);
  if (ledger_.backfills().size() > before) match_tracker_.add_joiners(request.session, request.context);
  return granted;
}

Result<> Server::cancel(const AllocationId& id) {
  const bool had_session = has_session();
  if (!ledger_.end(id)) return Error{cat(id, " is not running"), "unknown_allocation"};
  note_sessions(wire::MatchOutcome::stopped);
  // No SDK call tells a game that its match is off, so only a restart can.
  if (had_session && !has_session()) process_.called_off = id;
  return {};
}

Result<bool> Server::set_joinable(const std::optional<wire::Joinable>& record) {
  if (!record) {
    ledger_.joinable().withdraw();
    return false;
  }
  const Result<> published = ledger_.publish(*record, false, now_);
  if (!published && published.error().code == "seats_exceed_capacity") return published.error();
  return published && has_session() && !draining();
}

Result<> Server::recycle_now(wire::Recycle request) {
  // One that must leave cannot be returned to rotation, and an operator needs some way to end its match.
  if (supervisor_.retiring() && !supervisor_.must_leave()) {
    return Error{"a retiring server is not restarted; return it to rotation", "retiring"};
  }
  if (request.only_if_idle && in_use()) return Error{"the server is in use", "in_use"};
  recycle(ExitReason::requested, "an operator asked for it");
  return {};
}

Result<> Server::leave(wire::Leave request) {
  if (request.only_if_idle && in_use()) return Error{"the server is in use", "in_use"};
  supervisor_.leave(request.reason);
  return {};
}

void Server::configure(config::Config config, std::string error) {
  next_profile_ = config.integration.profile;
  if (supervisor_.running()) config.integration.profile = profile();
  if (config_.recycle.max_session == 0s || config.recycle.max_session < config_.recycle.max_session) {
    session_limit_since_ = now_;
  }
  config_ = std::move(config);
  config_error_ = std::move(error);
  if (!config_.counts_from_outside()) {
    ledger_.counters().track(config::kPlayers, std::nullopt);
    process_.empty_timer.console_failed();
  }
  apply_config();
}

void Server::apply_config() {
  ledger_.counters().declare(config_.effective_counters());
  ledger_.lists().declare(config_.lists);
  ledger_.follow(
      {.load_timeout = config_.requires_loaded() ? std::optional(config_.integration.load_timeout) : std::nullopt,
       .is_led_by_host = config_.is_led_by_host()});
  supervisor_.keep_endpoint_open(config_.has_sdk());
}

void Server::boot() {
  supervisor_.boot(setup_.stops_game());
  health_ = Health(config_, now_);
}

void Server::prepared(const Result<>& outcome) {
  if (!supervisor_.prepared(outcome, now_) || !process_.ended) return;
  forget_game();  // Again: something may have written between the two processes.
  last_session_ = {};
}

void Server::launched(const Result<>& outcome) {
  health_ = Health(config_, now_);
  process_.ended = !outcome;
  supervisor_.launched(outcome, now_);
}

// A sidecar hears late how its game ended, or never. An exit says nothing of a match that the game never had, and one
// that nobody asked for or saw does not say that a match was completed.
void Server::lose_unseen_matches(const ExitStatus& status) {
  if (process_.said_shutdown) return;
  const bool is_unexplained = !status.is_known && !supervisor_.recycling() && !supervisor_.has_ended_a_game();
  std::vector<AllocationId> lost;
  for (const Session& session : ledger_.sessions()) {
    if (is_unexplained || session.delivered_at >= status.ended_at) lost.push_back(session.id);
  }
  for (const AllocationId& id : lost) ledger_.end(id);
  note_sessions(wire::MatchOutcome::lost);
}

void Server::exited(const ExitStatus& status) {
  recycle_for_shutdown();
  if (setup_.is_sidecar) lose_unseen_matches(status);
  Supervisor::Life life{process_.was_of_use, process_.said_shutdown};
  for (const Session& session : ledger_.sessions()) life.sessions.push_back(session.id);
  const wire::Exit exit = supervisor_.exited(status, std::move(life), now_);
  const ExitReason reason = exit.reason;
  if (reason == ExitReason::clean_exit) fail_loads("exited");
  if (has_session()) {
    if (is_crash(reason) || reason == ExitReason::unhealthy) {
      crashes_.match_crashed(now_);
    } else {
      crashes_.match_ended();
    }
  }
  forget_game(reason, exit);
  process_.ended = true;
}

void Server::probed(bool passed) {
  if (supervisor_.running()) health_.record(passed, now_);
}

void Server::counted_players(std::optional<int64_t> count) {
  if (!supervisor_.running()) return;
  if (!count) return process_.empty_timer.console_failed();  // The last count stands, so its seats stay taken.
  ledger_.counters().track(config::kPlayers, count);
  process_.empty_timer.console_answered(now_);
}

void Server::logged_player(const std::string& name, bool has_joined) {
  has_joined ? match_tracker_.player_joined(name, now_) : match_tracker_.player_left(name, now_);
}

void Server::measured(UsageSpan span) {
  if (game_counts_players() || config_.counts_from_outside()) span.players = ledger_.players().count;
  match_tracker_.add_usage(span);
}

void Server::set_notice(Topic topic, const std::string& text) {
  if (text != notices_[topic] && !text.empty()) note(Level::warn, text);
  notices_[topic] = text;
}

}  // namespace fleet::session
