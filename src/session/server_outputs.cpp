// What a Server shows of itself: the view to its game, and the status to Discovery.

#include "base/text.h"
#include "session/server.h"

namespace fleet::session {

namespace {

constexpr std::array<std::string_view, config::kProfiles.size()> kReadyCalls = {
    "Ready()", "Ready()", "ProcessReady(), and to report that it is healthy", "ReadyForPlayers()"};

template <typename Grant>
std::shared_ptr<const RawJson> context_of(const Grant* grant) {
  return grant != nullptr ? std::make_shared<RawJson>(grant->context) : nullptr;
}

}  // namespace

wire::Lifecycle Server::lifecycle() const {
  const bool is_gone_for_good = process_.has_hung_up && health_.failing();
  return wire::lifecycle_of({
      .stopping = supervisor_.stopping(),
      .retiring = supervisor_.retiring(),
      .recycle_failed = !supervisor_.failure().empty(),
      .shutting_down =
          process_.said_shutdown || process_.has_vanished || supervisor_.recycling() || !process_.called_off.empty(),
      .booting = !supervisor_.running() || (!health_.ready() && !is_gone_for_good),
      .unhealthy = health_.failing() || spool_full_ || family_needed().has_value(),
      .reserved = ledger_.reserved_until().has_value(),
      .has_session = has_session(),
  });
}

std::string Server::why_draining() const {
  const std::string_view check = name_of(config_.health_check(), config::kChecks);
  switch (lifecycle().reason) {
    case wire::Reason::booting:
      if (!supervisor_.running()) return "the game is not running";
      if (process_.has_hung_up) return "the game's SDK has hung up";
      if (awaits_ready_call()) return cat("waiting for the game to call ", name_of(profile(), kReadyCalls));
      if (awaits_port()) return why_port_is_awaited();
      return cat("waiting for the ", check, " check to pass");
    case wire::Reason::unhealthy:
      if (!supervisor_.failure().empty()) return "the recycle failed: " + supervisor_.failure();
      if (family_needed()) return why_unreachable();
      return health_.failing() ? cat("the ", check, " check is failing") : "the spool of match files is full";
    case wire::Reason::shutdown:
      if (is_finishing_) return "its game has ended, and its match files or results are on their way";
      if (supervisor_.stopping()) return "the container is stopping";
      if (process_.has_vanished) return "its game has exited";
      if (!process_.called_off.empty()) return "its match was called off, so it restarts once its players have left";
      return process_.said_shutdown ? why_shut_down() : "the game is being recycled";
    case wire::Reason::retiring: return supervisor_.leaving() ? "its agent exits once it is not in use" : "";
    case wire::Reason::reserved: return "the game called Reserve()";
    default: return "";
  }
}

std::string Server::why_shut_down() const {
  return cat("the game called ", config_.is_gamelift() ? "ProcessEnding()" : "Shutdown()");
}

std::string Server::why_never_empty() const {
  if (config_.recycle.empty == 0s || process_.empty_timer.is_known()) return "";
  if (config_.counts_from_outside()) {
    return has_session() ? cat("emptySeconds waits: ", config_.polls_console() ? "the console" : "playerCount",
                               " gives no player count")
                         : "";
  }
  return "emptySeconds cannot act: the game has never written the players counter, and no console is polled";
}

std::string Server::detail() const {
  const bool is_loading = std::ranges::any_of(ledger_.sessions(), &Session::is_loading);
  std::vector<std::string> parts{why_draining(), is_loading ? "its game is loading a match" : "", crashes_.describe(),
                                 why_never_empty()};
  for (const auto& [topic, text] : notices_) parts.push_back(text);
  std::erase(parts, "");
  return join(parts, "; ");
}

wire::Status Server::status() const {
  wire::Status status{.lifecycle = lifecycle(),
                      .detail = detail(),
                      .last_resort = crashes_.is_last_resort(),
                      .leaving = supervisor_.leaving() || supervisor_.stopping(),
                      .ending = is_done_with_pod(),
                      .finishing = is_finishing_,
                      .started = setup_.runs_once && supervisor_.starts() > 0,
                      .matches = crashes_.tally(),
                      .meta = metadata_.reported(),
                      .has_private_labels = config_.is_agones(),
                      .has_player_sessions = config_.is_gamelift(),
                      .config_error = config_error_};
  ledger_.describe(status, now_);
  return status;
}

std::optional<wire::Status> Server::take_status() {
  publish_status();
  if (!status_untaken_) return std::nullopt;
  status_untaken_ = false;
  return status();
}

GameState Server::game_state() const {
  if (process_.said_shutdown || process_.ended) return GameState::shutdown;
  if (ledger_.reserved_until()) return GameState::reserved;
  if (has_session()) return GameState::allocated;
  return process_.said_ready ? GameState::ready : GameState::scheduled;
}

void Server::publish_view() {
  const Session* session = ledger_.announced_session();
  const Backfill* backfill = ledger_.announced_backfill();
  ViewKey key{.stage = {.state = game_state(),
                        .session = session != nullptr ? session->id : AllocationId(),
                        .backfill = backfill != nullptr ? backfill->id : AllocationId(),
                        .allocated_at = process_.allocated_at,
                        .ending_since = process_.ending_since,
                        .stop_asked_by = supervisor_.stop_asked_by()},
              .address = setup_.identity.address.empty() ? observed_address_ : setup_.identity.address,
              .profile = profile(),
              .counters = ledger_.counters().all(),
              .lists = ledger_.lists().all(),
              .players = config_.is_agones() ? std::optional(shown_players()) : std::nullopt,
              .metadata_revision = metadata_.revision(),
              .retirement = process_.retirement};
  const View& before = *view_;
  if (key == before) return;

  View view{std::move(key), before.version + 1, setup_.identity, setup_.instance_id, created_at_};
  if (config_.health_check() == config::Check::sdk) view.pings = {config_.health_interval(), config_.health.failures};
  view.labels = config_.is_agones() ? metadata_.reported() : metadata_.labels();
  view.annotations = metadata_.annotations();
  if (process_.allocated_at != Time()) view.annotations["agones.dev/last-allocated"] = rfc3339(process_.allocated_at);
  if (view.retirement) {
    for (const wire::Meta& more : {config_.game.on_retire.annotations, view.retirement->annotations()}) {
      for (const auto& [name, value] : more) view.annotations[name] = value;
    }
  }
  view.session_context = view.stage.session == before.stage.session ? before.session_context : context_of(session);
  view.backfill_context = view.stage.backfill == before.stage.backfill ? before.backfill_context : context_of(backfill);
  view_ = std::make_shared<const View>(std::move(view));
  effects_.emplace_back(ViewChanged{view_});
}

void Server::publish_status() {
  StatusKey key{.lifecycle = lifecycle(),
                .detail = detail(),
                .in_use = in_use(),
                .last_resort = crashes_.is_last_resort(),
                .ending = is_done_with_pod(),
                .ledger_revision = ledger_.revision(),
                .profile = profile(),
                .config_error = config_error_};
  auto counters = ledger_.counter_statuses();
  const bool urgent = key != status_key_;
  const SharedLists& lists = ledger_.lists().all();
  if (!urgent && counters == reported_counters_ && lists == reported_lists_ &&
      metadata_.revision() == reported_metadata_) {
    return;
  }
  if (key.lifecycle != status_key_.lifecycle) {
    const std::string_view reason = name_of(key.lifecycle.reason, wire::kReasons);
    const std::string why = why_draining();
    note(Level::info, cat("state: ", name_of(key.lifecycle.state, wire::kStates), reason.empty() ? "" : " / ", reason,
                          why.empty() ? "" : cat(" (", why, ")")));
  }
  status_key_ = std::move(key);
  reported_counters_ = std::move(counters);
  reported_lists_ = lists;
  reported_metadata_ = metadata_.revision();
  if (!status_untaken_ || urgent) effects_.emplace_back(StatusChanged{urgent});
  status_untaken_ = true;
}

}  // namespace fleet::session
