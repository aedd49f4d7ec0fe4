#pragma once

#include <functional>
#include <map>
#include <set>

#include "session/crashes.h"
#include "session/empty_timer.h"
#include "session/game_port.h"
#include "session/health.h"
#include "session/ledger.h"
#include "session/match_tracker.h"
#include "session/metadata.h"
#include "session/select_receipts.h"
#include "session/supervisor.h"
#include "session/view.h"

namespace fleet::session {

struct Setup {
  wire::Identity identity;
  std::string instance_id;
  wire::Meta meta;
  bool fleet_member = false;
  bool wraps_game = false;
  bool reset_on_shutdown = false;
  bool is_sidecar = false;  // The game has one life, in another container, which only the pod's deletion can stop.

  bool runs_once = false;  // For a node's launch, where the game is in its match from the moment that it is ready.

  bool stops_game() const { return wraps_game || is_sidecar; }
};

// Every rule of the contract, as a state machine: events in, answers and effects out. It has no socket, thread, file,
// logger or clock. Call its methods only from inside step().
class Server {
 public:
  using Event = std::function<void(Server&)>;

  Server(Setup setup, config::Config config, Time now);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  // Brings the server up to `now`, applies the event, and answers what must be done about it.
  Effects step(Time now, const Event& event);
  Time deadline() const;  // When to step again, even with no event.

  // From the game.
  void mark_integrated() { integrated_ = true; }
  void ready();
  void health_ping();
  void allocate_self();
  void shutdown();
  void shutdown_answered();
  Result<> loaded(const AllocationId& session) { return ledger_.loaded(session, now_); }
  Result<> set_closed(const AllocationId& session, bool is_closed) { return ledger_.set_closed(session, is_closed); }
  void forget_process();  // For a game in an editor, whose SDK alone shows that its last process has gone.
  // For an SDK that hears of its matches over one socket, and so would not hear of the next.
  void set_hung_up(bool has_hung_up) { process_.has_hung_up = has_hung_up && process_.said_ready; }
  void end_session(const AllocationId& id);  // Or a backfill.
  Result<> set_result(const AllocationId& id, RawJson result) {
    return match_tracker_.set_result(id, std::move(result));
  }
  void publish_joinable(wire::Joinable record);
  void withdraw_joinable(const AllocationId& session) { ledger_.joinable().withdraw_for(session); }
  void hint(std::string_view advice);  // For the game's authors. Each constant is logged once.

  // From the game too, but with rules that depend on the profile: see server_profiles.cpp.
  void reserve_self(int64_t seconds);
  Result<> set_label(const std::string& key, const std::string& value);
  Result<> set_annotation(const std::string& key, const std::string& value);
  Result<Counter> counter(std::string_view name) const;
  Result<> patch_counter(const std::string& name, const CounterPatch& patch);
  Result<wire::List> list(std::string_view name);
  Result<wire::List> change_list(const std::string& name, const std::function<Result<>(Lists&)>& change);
  TrackedPlayers tracked_players();  // With a capacity.
  Result<bool> connect_player(const std::string& id);
  bool disconnect_player(const std::string& id);
  Result<> set_player_capacity(int64_t capacity);
  Result<> set_players(wire::Values ids);                                    // All who are on it now.
  void limit_players(int64_t seats) { ledger_.tracked().capacity = seats; }  // For its match.
  Result<> accept_player(const std::string& player_session);
  Result<> remove_player(const std::string& player_session);

  // From Discovery.
  wire::Reply allocate(const wire::Allocate& request);
  wire::Reply select(const wire::Select& request);
  wire::Reply receipt(const AllocationId& id);
  Result<> backfill(const wire::Backfill& request);
  Result<> reserve(const wire::HoldSeats& request) { return ledger_.reserve(request, draining(), now_); }
  void release(const wire::Release& request) { ledger_.release(request); }
  Result<> cancel(const AllocationId& id);
  Result<bool> set_joinable(const std::optional<wire::Joinable>& record);  // True if it is live.
  Result<> recycle_now(wire::Recycle request = {});
  void retire(wire::Retire retirement) { supervisor_.retire(retirement); }
  Result<> leave(wire::Leave request);
  void set_observed_address(std::string address);
  void configure(config::Config config, std::string error);

  // From the game's process and surroundings.
  void boot();
  void prepared(const Result<>& outcome);
  void launched(const Result<>& outcome);
  void game_vanished() { process_.has_vanished = true; }  // A sidecar sees that before it hears how the game ended.
  void exited(const ExitStatus& status);
  void stopped() { supervisor_.stopped(); }
  void probed(bool passed);
  void counted_players(std::optional<int64_t> count);  // From outside the game; nothing means unknown.
  void logged_player(const std::string& name, bool has_joined);
  void measured(UsageSpan span);
  // Something that an operator should know, shown with the status until it is replaced. Empty text removes it.
  enum class Topic : uint8_t { endpoint, console, password, port, files };
  void set_notice(Topic topic, const std::string& text);
  void set_spool_full(bool full) { spool_full_ = full; }
  void set_finishing() { is_finishing_ = true; }
  void leave_by(Time deadline) { supervisor_.leave_by(deadline, now_); }
  void stop_container() { supervisor_.stop_container(now_); }
  void drain_announced() { supervisor_.drain_announced(now_); }

  // The game's first port: see server_port.cpp.
  void saw_port(PortStatus sighting);
  PortCheck next_port_look() const;
  bool awaits_port() const;
  std::optional<IpFamily> family_needed() const;  // The game's own, while players would be sent to the other.

  wire::Lifecycle lifecycle() const;
  wire::Status status() const;
  // The status, if it has changed since it was last taken. Until then, lesser changes are not announced again.
  std::optional<wire::Status> take_status();
  std::vector<MatchEvent> take_match_news() { return match_tracker_.take_news(); }
  const MatchTracker& match_tracker() const { return match_tracker_; }
  const SharedView& view() const { return view_; }
  const Ledger& ledger() const { return ledger_; }
  config::Profile profile() const { return config_.integration.profile; }
  const config::Config& config() const { return config_; }
  const Setup& setup() const { return setup_; }
  const AllocationId& last_session() const { return last_session_; }  // Of the latest process.
  bool has_said_ready() const { return process_.said_ready; }
  bool stopping() const { return supervisor_.stopping(); }
  uint64_t starts() const { return supervisor_.starts(); }

 private:
  // What belongs to one game process, beside its ledger and metadata.
  struct Process {
    bool said_ready = false;
    bool said_shutdown = false;
    bool has_vanished = false;
    bool has_hung_up = false;
    bool ended = false;
    bool was_of_use = false;
    bool names_players = false;  // It has tracked one, or written the list of them.
    bool has_bound_port = false;
    bool was_port_seen_while_ready = false;
    std::optional<PortStatus> port;  // At the latest look.
    Time allocated_at;
    Time ending_since;
    Time shutdown_at = kNever;  // When it is stopped, if it has not exited since its Shutdown().
    EmptyTimer empty_timer;
    // As the match tracker last heard of them.
    SharedLists noted_lists;
    TrackedPlayers noted_players;
    std::optional<RetirementNotice> retirement;  // What it has been told.
    AllocationId called_off;  // Its last session, which was ended from outside. It is recycled once nobody is on it.
  };

  // What the status shows that can change.
  struct StatusKey {
    wire::Lifecycle lifecycle;
    std::string detail;
    bool in_use = false;
    bool last_resort = false;
    bool ending = false;
    uint64_t ledger_revision = 0;
    config::Profile profile = config::Profile::pingcore;
    std::string config_error;
    bool operator==(const StatusKey&) const = default;
  };

  bool draining() const { return lifecycle().state == wire::State::draining; }
  bool has_session() const { return !ledger_.sessions().empty(); }
  bool is_ending() const {
    return process_.said_shutdown || process_.ended || supervisor_.recycling() || supervisor_.stopping();
  }
  bool is_done_with_pod() const { return setup_.is_sidecar && supervisor_.has_ended_a_game(); }
  bool awaits_ready_call() const { return integrated_ || config_.requires_ready(); }
  // An address that the operator chose may lead through a translator or a proxy, so it is not judged.
  bool minds_family() const { return config_.has_port && setup_.fleet_member && setup_.identity.address.empty(); }
  bool may_give_up() const;
  bool in_use() const { return ledger_.use().in_use(); }
  void note_emptiness();
  void note_players();
  bool game_counts_players() const;
  bool minds_emptiness() const { return config_.recycle.empty > 0s && !supervisor_.recycling(); }
  GameState game_state() const;
  std::string why_draining() const;
  std::string why_port_is_awaited() const;
  std::string why_unreachable() const;
  std::string why_shut_down() const;
  std::string why_never_empty() const;
  std::string detail() const;

  Result<> check_selected(const wire::Select& request) const;
  bool tracks_players();
  TrackedPlayers shown_players() const;
  void stamp_allocation();
  void session_started(const AllocationId& id);
  void apply_config();
  void forget_game(wire::ExitReason why = wire::ExitReason::requested, const std::optional<wire::Exit>& exit = {});
  void note_sessions(wire::MatchOutcome of_those_gone) { match_tracker_.follow(ledger_, of_those_gone, now_); }
  wire::MatchOutcome outcome_after(wire::ExitReason reason) const;
  bool take_as_result(const std::string& annotation);
  void recycle(wire::ExitReason reason, std::string detail);
  void recycle_for_shutdown();
  void lose_unseen_matches(const ExitStatus& status);
  const Session* oldest_limited_session() const;
  Time oldest_session_ends_at() const;
  void end_overlong_sessions();
  void fail_to_load(const AllocationId& id, const std::string& why);
  void fail_loads(std::string_view deed, const AllocationId& only = {});  // Those that the game has given up by it.
  void end_overdue_loads();
  Json with_loading(Json reply, const AllocationId& session) const;
  void follow_retirement();
  void advance();
  void publish_view();
  void publish_status();
  void note(Level level, std::string text) { effects_.emplace_back(LogEntry{level, std::move(text)}); }

  const Setup setup_;
  config::Config config_;
  config::Profile next_profile_;  // A game keeps the rules that it started under.
  std::string config_error_;
  Time session_limit_since_;  // When maxSessionSeconds was last set or lowered.
  const Time created_at_;
  Time now_;
  Effects effects_;

  Supervisor supervisor_;
  Ledger ledger_;
  MatchTracker match_tracker_{setup_.fleet_member};
  Metadata metadata_;
  SelectReceipts selections_;
  Health health_;
  CrashStreak crashes_;
  Process process_;
  AllocationId last_session_;
  std::string observed_address_ = "127.0.0.1";
  std::optional<IpFamily> observed_family_;  // Once Discovery has named an address that is no host name.
  // These two outlive the process: the next one is the same game.
  bool integrated_ = false;
  bool has_counted_players_ = false;
  std::map<Topic, std::string> notices_;
  bool spool_full_ = false;
  bool is_finishing_ = false;
  std::set<std::string_view> hinted_;

  SharedView view_ = std::make_shared<View>();
  StatusKey status_key_;
  wire::ByName<wire::CounterStatus> reported_counters_;
  SharedLists reported_lists_;
  uint64_t reported_metadata_ = 0;
  bool status_untaken_ = false;
};

// All that an adapter holds of the one Server.
struct Access {
  using Look = std::function<void(const Server&)>;

  std::function<void(const Server::Event&)> step;  // Runs the event as one step, and sees to its effects.
  std::function<void(const Look&)> look = step;    // The same for one that changes nothing, which may cost less.

  void operator()(const Server::Event& event) const { step(event); }
};

}  // namespace fleet::session
