#include "node/ankor/runtime.h"

#include <algorithm>

#include "io/log.h"
#include "io/process.h"
#include "net/sha256.h"
#include "node/ankor/plugin_listener.h"
#include "node/core/addresses.h"
#include "process/resource_meter.h"

namespace fleet::node::ankor {

namespace {

std::set<wire::LaunchId> launches_in(const State& state) {
  std::set<wire::LaunchId> ids;
  for (const auto& [slot, occupant] : state.occupants) ids.insert(occupant.id);
  return ids;
}

}  // namespace

Runtime::Runtime(io::Loop& loop, NodeLink& link, Agents& agents, Trash& trash, Setup setup, const Images::Start& images,
                 Host host)
    : loop_(loop),
      link_(link),
      setup_(std::move(setup)),
      host_(std::move(host)),
      jobs_(loop, setup_, agents, trash, host_.try_programs),
      journal_(loop, setup_.state_dir + "/events", launches_in(link.slots().state()), journal_events()),
      extension_(loop, link, jobs_, journal_, extension_host(images), io::random_seed()),
      demos_(loop, trash, setup_.state_dir, launches_in(link.slots().state()),
             [this](const Json& frame) { extension_.report_demo(frame); }) {}

Extension::Host Runtime::extension_host(const Images::Start& images) {
  const auto own_hash = net::sha256_of_file("/proc/self/exe");
  return {.note = [](const LogEntry& note) { log::write(note.level, note.text); },
          .new_run = [this] { return new_run(); },
          .images = images,
          .machine_description = process::describe_host(),
          .binary_hash = own_hash ? *own_hash : net::sha256_hex(""),
          .delete_demo = [this](const auto& slot, const auto& file,
                                const auto& respond) { demos_.remove(slot, file, respond); },
          .exited = [this](const wire::LaunchId& id) { demos_.ended(id); }};
}

EventJournal::Events Runtime::journal_events() {
  return {.stored =
              [this](const wire::LaunchId& id) {
                if (GameRun* game = extension_.game(id)) game->acknowledge();
              },
          .backlog = [this](const Json& backlog) { extension_.report_backlog(backlog); },
          .problem_changed = [this] { link_.report_status(); }};
}

std::optional<RunRecord> Runtime::new_run() const {
  if (!setup_.commands.launch) return std::nullopt;
  return RunRecord{.key = io::random_secret().substr(0, 16), .has_plugin = setup_.commands.has_plugin};
}

Result<> Runtime::open_listener() {
  const auto& occupants = link_.slots().state().occupants;
  bool has_runs = setup_.commands.launch.has_value();
  bool has_plugins = setup_.commands.has_plugin;
  for (const auto& [slot, occupant] : occupants) {
    has_runs |= occupant.run.has_value();
    has_plugins |= occupant.run && occupant.run->has_plugin;
  }
  if (!has_runs) return {};

  auto opened = open_plugin_listener(loop_, has_plugins ? setup_.commands.plugin_port : 0, link_.slots(), extension_);
  if (!opened) return Error{"the plugin socket: " + opened.error().message, opened.error().code};
  listener_ = std::move(*opened);
  for (const auto& [slot, occupant] : occupants) {
    if (!occupant.run) continue;
    folder_of(setup_.state_dir, occupant).write_node_endpoint({listener_->port(), occupant.run->key});
  }
  return {};
}

void Runtime::follow_changes(bool games_run) {
  demos_.set_games_running(games_run);
  if (followed_config_ != link_.slots().config()) follow_config();
}

// Empty if the certificates cannot be loaded. Nothing is then sent, since it would go in the clear.
std::optional<net::TlsContext> Runtime::tls_for(const Url& url) const {
  const auto tls = host_.tls_for(url);
  if (tls) return *tls;
  log::error("nothing is sent to ", url.origin(), ": ", tls.error().message);
  return std::nullopt;
}

void Runtime::follow_config() {
  const Config& config = followed_config_.emplace(link_.slots().config());
  const Url events = config.controller.url_of(config.controller.events_path);
  if (const auto tls = tls_for(events)) journal_.post_to(EventPoster::Target{events, *tls, host_.token});
  const Url demos = config.demo_upload ? *parse_demo_url(config.demo_upload->url) : Url();
  if (const auto tls = tls_for(demos)) demos_.upload_to(config.demo_upload, *tls);

  const auto caps_memory = [](const std::string& word) { return word.find(kMemoryPlaceholder) != std::string::npos; };
  if (config.memory_mb && link_.status().isolation != wire::Isolation::units &&
      std::ranges::none_of(setup_.commands.wrapper, caps_memory)) {
    log::warn("memory_mb limits nothing: it takes a root node under systemd, or a launch.wrapper with ",
              kMemoryPlaceholder);
  }
}

std::optional<LogSource> Runtime::update_log() const {
  const Install& install = extension_.install();
  const std::string id = install.update_id();
  if (id.empty()) return std::nullopt;
  return LogSource{{{"kind", "cs2_update"}, {"update_id", id}},
                   AgentJobRunner::folder_of(setup_.state_dir, JobKind::install, id),
                   !install.is_updating()};
}

}  // namespace fleet::node::ankor
