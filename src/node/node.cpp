#include "node/node.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>
#include <csignal>
#include <ranges>

#include "base/metrics_text.h"
#include "io/folder.h"
#include "io/log.h"
#include "io/process.h"
#include "net/sha256.h"
#include "net/websocket.h"
#include "node/agent_command.h"
#include "node/agents/process_table.h"
#include "node/builds/disk_space.h"
#include "node/builds/game_folder.h"
#include "node/builds/kept_files.h"
#include "node/overlay.h"
#include "node/ownership.h"

namespace fleet::node {

Node::Node(io::Loop& loop, const Settings& settings, StateFolder& state_folder, const SavedState& saved)
    : loop_(loop),
      settings_(settings),
      state_folder_(state_folder),
      image_tools_(loop, settings.supply.users ? std::optional(settings.supply.users->last) : std::nullopt),
      link_(loop, *this, saved.state, link_host(saved), io::random_seed()),
      logs_(loop, link_, settings.state_dir, [this] { return ankor_.update_log(); }),
      ankor_(loop, link_, agents_, trash_, {settings.commands, settings.state_dir, settings.agent}, saved.images,
             {.tls_for = [this](const Url& url) { return tls_for(url); },
              .token = [this] { return credential_.token(); },
              .try_programs = [this](const std::string& job) { leave({.programs_to_try = job}); }}) {}

Result<> Node::start() {
  if (settings_.supply.users) hide_secrets_from_servers(settings_);
  image_tools_.check();
  replace_servers_without_files();
  if (Result<> opened = ankor_.open_listener(); !opened) return opened;
  resources_.add(meter_.sample(loop_.now()));
  tick_.every(wire::kTickPeriod, [this] { tick(); });
  if (settings_.spot) link_.await_notice();
  link_.start(ankor_.extension());
  if (settings_.spot) spot_watch_.emplace(loop_, *settings_.spot, std::bind_front(&NodeLink::take_notice, &link_));
  follow_changes();
  return {};
}

void Node::tick() {
  resources_.add(meter_.sample(loop_.now()));
  mend_state_folder();
  if (settings_.supply.users) hide_secrets_from_servers(settings_);
  if (!settings_.secrets_dir.empty()) follow_secrets();
  image_tools_.check();
  sweeper_.relieve_full_disk();
  link_.tick();
  if (link_.dialler().online()) return;
  if (const auto token = credential_.token(); token && *token != dialled_token_) link_.dialler().dial_now();
}

// An operator may just have corrected the secret for which a target refuses a finisher.
void Node::follow_secrets() {
  const auto folder = io::Folder::open(settings_.secrets_dir);
  const auto entries = folder ? folder->list() : folder.error();
  if (!entries || entries->empty()) return;
  const Time newest = std::ranges::max(*entries | std::views::transform(&io::Entry::modified_at));
  const Time before = std::exchange(secrets_changed_at_, newest);
  // At our first look, only a file's time can tell whether it has changed since a finisher read it.
  if (before != newest) link_.slots().finishers().restart_older_than(before == Time() ? newest : kNever);
}

// Many parts of the node hold its folders open. So it saves what it knows, and then starts afresh from that.
void Node::mend_state_folder() {
  if (is_stopping_ || (mended_ && state_folder_.is_whole())) return;
  const bool is_first_try = static_cast<bool>(mended_);
  const Slots& slots = link_.slots();
  mended_ = state_folder_.claim();
  if (mended_) mended_ = save(slots.state());
  if (mended_) mended_ = credential_.save();
  if (mended_ && slots.config() != settings_.local) mended_ = save(slots.config());
  if (mended_) {
    log::warn("files were removed from ", settings_.state_dir, ", so the node starts afresh; the games run on");
    leave({.has_lost_files = true});
  } else if (is_first_try) {
    log::error("files were removed from ", settings_.state_dir, ": ", mended_.error().message, "; we keep trying");
  }
}

// A server whose files have gone can finish its match, but could not start its game again.
void Node::replace_servers_without_files() {
  for (const auto& [slot, occupant] : link_.slots().state().occupants) {
    if (!occupant.process) continue;
    const std::string folder = folder_of(settings_.state_dir, occupant).path();
    const bool lacked_folder = access(folder.c_str(), F_OK) != 0;
    const auto users = occupant.user_pair != 0 ? std::optional(Users{.agent = occupant.user_pair}) : std::nullopt;
    if (lacked_folder) std::ignore = make_launch_folder(folder, users);
    const bool lacks_build = !occupant.build.empty() && access(builds_.path_of(occupant.build).c_str(), F_OK) != 0;
    if (occupant.role.deployment.empty() || (!lacked_folder && !lacks_build)) continue;
    log::warn(occupant.name(), " has lost its files, and leaves once it is not in use");
    ask_to_leave(occupant);  // An earlier request may have gone with its folder.
    link_.slots().stop(occupant.id, Stop::when_idle, [](const Result<>&) {});
  }
}

void Node::stop(const std::string& signal) {
  stop_reason_ = {};
  if (is_stopping_) return;
  is_stopping_ = true;
  link_.stop(signal, [this] { loop_.stop(); });
}

void Node::leave(StopReason why) {
  if (is_stopping_) return;
  stop("SIGTERM");  // The protocol knows no other cause.
  stop_reason_ = std::move(why);
}

NodeLink::Host Node::link_host(const SavedState& saved) {
  return {.identity = settings_.identity,
          .config = saved.config,
          .supply = settings_.supply,
          .dial = [this](std::function<void(Dialled)> done) { dial(std::move(done)); },
          .note = [](const LogEntry& note) { log::write(note.level, note.text); },
          .sha256 = net::sha256_hex,
          .notice =
              [this](const Json& frame) {
                if (frame["type"] == "watch_logs") logs_.watch(frame);
                if (frame["type"] == "watch_resources") resources_.watch(frame["replay"].is_true(), loop_.now());
              },
          .exited = [this](const wire::LaunchExit& exit) { ++exits_[static_cast<size_t>(exit.reason)]; },
          .welcomed = [this] { welcomed(); },
          .gave_up = [this] { ankor_.stop_posting_events(); },
          .changed = [this] { following_.after(0ms, [this] { follow_changes(); }); }};
}

Result<net::TlsContext> Node::tls_for(const Url& url) {
  if (!url.tls) return net::TlsContext();
  auto made = tls_ ? tls_ : net::client_tls(settings_.ca_file);
  if (made) tls_ = *made;
  return made;
}

void Node::dial(std::function<void(Dialled)> done) {
  const Controller& controller = link_.slots().config().controller;
  const Url url = controller.url_of(controller.socket_path);
  const auto tls = tls_for(url);
  if (!tls) return loop_.post([done, tls] { done({.problem = tls.error().message}); });
  credential_.get(controller, *tls, [this, url, tls, done = std::move(done)](const Result<std::string>& token) {
    if (!token) return done({.problem = token.error().message});
    dialled_token_ = *token;
    const net::Headers headers = {{"Authorization", "Bearer " + *token},
                                  {std::string(wire::kNodeProtocolHeader), std::string(wire::kNodeProtocolVersion)}};
    net::dial_websocket(loop_,
                        {.url = url,
                         .tls = *tls,
                         .headers = headers,
                         .max_message_bytes = wire::kMaxFrameToAgent,
                         .timeout = discovery::Dialler::kUpgradeTimeout},
                        done);
  });
}

void Node::welcomed() {
  logs_.replay_watched();
  resources_.replay_if_watched(loop_.now());
  if (settings_.is_on_trial) {
    trial_.at(started_at_ + ankor::Programs::kLeastTrial, [this] { leave({.has_passed_trial = true}); });
  }
}

void Node::follow_changes() {
  const auto runs = [](const auto& entry) { return entry.second.process.has_value(); };
  const bool games_run = std::ranges::any_of(link_.slots().state().occupants, runs);
  builds_.limit_downloads(games_run ? settings_.paced_bytes_per_second : 0);
  ankor_.follow_changes(games_run);
  logs_.sources_changed();
  sweeper_.sweep_soon();
}

Result<> Node::check_own_files() const {
  if (!mended_) return mended_;
  if (!state_folder_.is_whole()) return Error{"files were removed from the node's --state-dir"};
  if (access(settings_.agent.c_str(), X_OK) != 0) return Error{"fleet-agent is no longer beside fleet-node"};
  if (Result<> started = trash_.started(); !started) return started;  // Its thread makes the room for launches.
  return check_disk_space(settings_.state_dir);
}

// A controller that cannot be reached says nothing about this machine, but one that turns it away does.
Result<> Node::health() {
  if (const std::string why = status().unavailable; !why.empty()) return Error{why};
  if (link_.dialler().online()) return {};
  if (const auto token = credential_.token(); !token) return token.error();
  const std::string& refusal = link_.dialler().refusal();
  return refusal.empty() ? Result<>() : Error{refusal};
}

wire::NodeStatus Node::status() {
  wire::NodeStatus now{.downloads = builds_.describe_fetches(),
                       .slow_downloads = builds_.slow_fetches(),
                       .isolation = settings_.isolation,
                       .is_spot = settings_.spot.has_value(),
                       .spot_problem = spot_watch_ ? spot_watch_->problem() : ""};
  if (const std::string& why = image_tools_.why_unusable(); !why.empty()) {
    now.cannot_run[wire::Build::Kind::image] = why;
  }
  if (const Result<> usable = check_own_files(); !usable) {
    now.unavailable = usable.error().message;
  } else if (!ankor_.event_storage_problem().empty()) {
    now.unavailable = ankor_.event_storage_problem();
    now.code = "event_storage";
  }
  return now;
}

// A game may use either protocol, on either family.
bool Node::is_free(uint16_t port) {
  constexpr int kOn = 1;
  const sockaddr_in6 newer{.sin6_family = AF_INET6, .sin6_port = htons(port)};
  const sockaddr_in older{.sin_family = AF_INET, .sin_port = htons(port)};
  for (const int type : {SOCK_DGRAM, SOCK_STREAM}) {
    for (const int family : {AF_INET, AF_INET6}) {
      const io::Fd probe(socket(family, type | SOCK_CLOEXEC, 0));
      if (type == SOCK_STREAM) setsockopt(probe.get(), SOL_SOCKET, SO_REUSEADDR, &kOn, sizeof kOn);
      const int bound = family == AF_INET ? bind(probe.get(), reinterpret_cast<const sockaddr*>(&older), sizeof older)
                                          : bind(probe.get(), reinterpret_cast<const sockaddr*>(&newer), sizeof newer);
      if (bound != 0 && errno == EADDRINUSE) return false;
    }
  }
  return true;
}

void Node::fetch(const wire::Build& build, std::function<void(const Result<>&)> done) {
  // A download that a launch waits for has the network to itself. The others go on later, from where they were.
  if (!builds_.has(build.sha256)) {
    builds_.stop_fetches([this](const std::string& hash) { return !link_.slots().has_launch_of(hash); });
  }
  FileSource source;
  if (build.kind() == wire::Build::Kind::folder) {
    const auto token = credential_.token();
    if (!token) return loop_.post([done, token] { done(token.error()); });
    source = {link_.slots().config().controller.base_url(), *token, settings_.ca_file};
  }
  builds_.fetch(build, source, std::move(done));
  if (!download_tick_.armed()) download_tick_.after(250ms, [this] { report_downloads(); });
}

void Node::report_downloads() {
  link_.report_status();
  if (!builds_.describe_fetches().empty()) download_tick_.after(1s, [this] { report_downloads(); });
}

void Node::keep_only(const std::set<std::string>& builds) {
  builds_.stop_fetches([&](const std::string& hash) { return !builds.contains(hash); });
  sweeper_.sweep_soon();
}

// Nothing gives way to a build that is fetched ahead of need, or two that do not fit together would take turns.
void Node::make_room_for_build(const std::string& hash, int64_t bytes, Builds::Done done) {
  if (link_.slots().has_launch_of(hash)) return sweeper_.make_room(bytes, std::move(done));
  loop_.post([done = std::move(done)] { done(Error{"the node's disk has no room to spare"}); });
}

std::string Node::game_folder_of(const wire::ServerTemplate& server_template) const {
  const wire::Build& build = server_template.build;
  return build.is_fetched() ? game_folder_in(builds_.path_of(build.sha256), server_template) : build.path;
}

// Not for a build.path, whose files could change under it.
bool Node::uses_overlay(const SlotOccupant& occupant) {
  if (!occupant.has_copy || occupant.build.empty() || occupant.user_pair == 0) return false;
  if (loop_.now() >= next_overlay_trial_) {
    const int64_t user = occupant.user_pair + 1;
    const Result<> tried = check_overlays_work(settings_.state_dir, {.uid = user, .gid = user});
    if (!tried) log::info("each server gets a whole copy of its build: ", tried.error().message);
    next_overlay_trial_ = tried ? kNever : loop_.now() + 1h;
  }
  return next_overlay_trial_ == kNever && !has_mount_in(copy_path(settings_.state_dir, occupant.slot));
}

// The room is made last, so that no sweep comes between that and the start.
void Node::prepare_files(const SlotOccupant& occupant, const wire::ServerTemplate& server_template,
                         std::function<void(const Result<>&)> done) {
  const bool is_overlaid = uses_overlay(occupant);
  const auto make_room = [this, occupant, is_overlaid, build = game_folder_of(server_template),
                          done = std::move(done)](const Result<>& given) {
    if (!given || !occupant.has_copy) return done(given);
    if (is_overlaid) return sweeper_.await_turn(done);
    sweeper_.make_room_for_copy(occupant, build, [done](const Result<>& made) {
      done(made ? made : Error{"the server's copy of the build does not fit: " + made.error().message});
    });
  };
  const auto users = users_of(settings_, occupant, server_template.config);
  if (!users) return loop_.post([make_room, users] { make_room(users.error()); });

  trash_.then(
      [loop = &loop_, make_room, is_overlaid, users = *users, deployment = occupant.role.deployment,
       config = server_template.config, unpacked = occupant.build.empty() ? "" : builds_.path_of(occupant.build),
       copy = occupant.has_copy ? copy_path(settings_.state_dir, occupant.slot) : ""](const std::stop_token& stop) {
        if (users) open_build_to_all(unpacked, stop);
        Result<> ready = users && !copy.empty() ? give_copy(copy, *users, stop) : Result<>();
        if (ready && !copy.empty()) ready = keep_others_files_from(deployment, config, copy);
        if (ready && is_overlaid) clear_for_overlay(copy, config, stop);
        loop->post([make_room, ready] { make_room(ready); });
      });
}

Result<ProcessId> Node::start(const SlotOccupant& occupant, const wire::StartRequest& start_request) {
  if (settings_.supply.users) hide_secrets_from_servers(settings_);
  const auto command = prepare_agent({.settings = settings_,
                                      .config = link_.slots().config(),
                                      .occupant = occupant,
                                      .start_request = start_request,
                                      .build = game_folder_of(start_request.server_template),
                                      .fetched = builds_.path_of(occupant.build),
                                      .is_overlaid = uses_overlay(occupant),
                                      .image = ankor_.game_image(),
                                      .listener_port = ankor_.listener_port()});
  Result<ProcessId> process =
      command ? Agents::start(*command, folder_of(settings_.state_dir, occupant)) : command.error();
  if (process) ++starts_;
  return process;
}

Result<Machine::StartedFinisher> Node::start_finisher(const Finisher& finisher) {
  const auto prepared = prepare_finisher(settings_, link_.slots().config(), finisher);
  const Result<ProcessId> process =
      prepared ? Agents::start(prepared->agent, folder_of(settings_.state_dir, finisher.launch)) : prepared.error();
  if (!process) return process.error();
  ask_to_leave(finisher.launch);
  return StartedFinisher{*process, net::sha256_hex(prepared->token)};
}

void Node::watch(const SlotOccupant& occupant, std::function<void(const AgentExit&)> ended) {
  agents_.watch(folder_of(settings_.state_dir, occupant), occupant.process,
                [this, &occupant, ended = std::move(ended)](const AgentExit& ending) {
                  if (!ending.status || ending.status->code != 0) kill_all_of_its_users(occupant);
                  ended(ending);
                });
}

// A game can shed the marks by which Agents knows it, but not its user. A unit's end does the same.
void Node::kill_all_of_its_users(const SlotOccupant& occupant) const {
  const std::optional<UserRange>& range = settings_.supply.users;
  if (settings_.isolation != wire::Isolation::users || !range || !range->is_an_agents(occupant.user_pair)) return;
  kill_all_of_users(static_cast<uid_t>(occupant.user_pair), static_cast<uid_t>(occupant.user_pair + 1));
}

void Node::finished(const SlotOccupant& launch) {
  remove_finishers_spool(settings_.state_dir, launch);
  if (launch.user_pair != 0) take_back(settings_.state_dir, launch);
}

void Node::ask_to_leave(const SlotOccupant& occupant) {
  const auto leave = folder_of(settings_.state_dir, occupant).leave();
  if (!leave.is_raised()) std::ignore = leave.raise();
}

void Node::tell_deadline(const SlotOccupant& occupant, Time deadline) {
  const process::LaunchFolder folder = folder_of(settings_.state_dir, occupant);
  const Time meant = io::to_wall_clock(deadline);
  if (const auto written = folder.deadline(); written && std::chrono::abs(*written - meant) < 1s) return;
  folder.write_deadline(meant);
  agents_.signal(folder, process::LaunchFolder::kNewsSignal);
}

Machine::AgentSigns Node::signs_of(const SlotOccupant& occupant) {
  const process::LaunchFolder folder = folder_of(settings_.state_dir, occupant);
  // An agent that has not been asked to leave does not beat.
  return {.idle_beat = folder.leave().is_raised() ? folder.idle().touched_at() : std::nullopt,
          .has_files_in_slot = has_files_in_slot(settings_.state_dir, occupant)};
}

void Node::terminate(const SlotOccupant& occupant, bool by_force) {
  const process::LaunchFolder folder = folder_of(settings_.state_dir, occupant);
  agents_.signal(folder, by_force ? SIGKILL : SIGTERM);
  if (!by_force) return;
  kill_all_of_its_users(occupant);
  Agents::kill_all(folder);  // The process that we watch may be only a wrapper.
}

std::string Node::metrics() {
  const Slots& slots = link_.slots();
  std::array<size_t, wire::kSlotStates.size()> counts{};
  for (const SlotConfig& slot : slots.config().slots) counts[0] += slots.state().occupants.contains(slot.id) ? 0 : 1;
  for (const auto& [slot, occupant] : slots.state().occupants) ++counts[static_cast<size_t>(slots.status(slot).state)];
  const wire::NodeStatus now = link_.status();

  MetricsText out;
  out.gauge("fleet_node_build_info", "The node's version.").sample(1, {{"version", FLEET_VERSION}});
  out.gauge("fleet_node_link_up", "1 while connected to Discovery.").sample(link_.dialler().online());
  out.gauge("fleet_node_available", "1 while neither its disk nor an update keeps it from launches.")
      .sample(now.unavailable.empty());
  out.gauge("fleet_node_downloads", "Builds that are being downloaded or unpacked.").sample(now.downloads.size());
  out.gauge("fleet_node_finishing_servers", "Servers that have ended with match files or results undelivered.")
      .sample(now.finishers.size());
  out.gauge("fleet_node_slots", "Slots by state.");
  for (size_t state = 0; state < counts.size(); ++state) {
    out.sample(counts[state], {{"state", wire::kSlotStates[state]}});
  }
  out.counter("fleet_node_server_starts_total", "Agents started.").sample(starts_);
  out.counter("fleet_node_server_exits_total", "Launches that have ended.");
  for (size_t reason = 0; reason < exits_.size(); ++reason) {
    out.sample(exits_[reason], {{"reason", wire::kLaunchEnds[reason]}});
  }
  return out.text();
}

}  // namespace fleet::node
