#include "node/agent_command.h"

#include <unistd.h>
#include <cstdio>
#include <filesystem>

#include "base/text.h"
#include "config/config_file.h"
#include "config/placeholders.h"
#include "config/section.h"
#include "io/fd.h"
#include "io/process.h"
#include "io/secret.h"
#include "node/ankor/uploads/demo_store.h"
#include "node/builds/game_folder.h"
#include "node/builds/image_tools.h"
#include "node/builds/kept_files.h"
#include "node/overlay.h"
#include "node/ownership.h"
#include "wire/reports.h"

namespace fleet::node {

namespace {

using Variables = wire::ByName<std::string>;

// Each deployment has its own, so that its files never go to another's URL.
std::string spool_of(const std::string& state_dir, const SlotOccupant& occupant) {
  return cat(state_dir, "/slots/", occupant.slot, "/spool/", occupant.run ? "_own" : occupant.role.deployment);
}

// Where that spool is moved, out of the way of the slot's next server.
std::string finishers_spool_of(const std::string& state_dir, const SlotOccupant& launch) {
  return cat(spool_of(state_dir, launch), ".", launch.id);
}

// What a finisher is started from. Under a node that is not root a game can read the file, so it has neither the
// token's secret nor the build's URL.
Json to_start_file(wire::StartRequest start_request, const std::string& build_folder) {
  start_request.token.erase(start_request.token.rfind('/') + 1);
  start_request.token += '-';
  wire::Build& build = start_request.server_template.build;
  build = {.path = build_folder, .shared = build.shared};
  // An image needs none, and a finisher runs none.
  if (start_request.server_template.command.empty()) start_request.server_template.command = {"false"};
  return to_json(start_request);
}

const wire::ServerTemplate& template_of(const LaunchContext& context) {
  return context.occupant.run ? *context.settings.commands.launch : context.start_request.server_template;
}

// One launch, as it is being prepared.
struct Preparation : LaunchContext {
  std::optional<Users> users;
  std::optional<ImageStart> image_start;
  const wire::ServerTemplate& server_template = template_of(*this);
  const process::LaunchFolder folder = folder_of(settings.state_dir, occupant);
  const std::string data = folder.data();
  // The node's may be closed to other users.
  const std::string ca_file = users && !settings.ca_file.empty() ? folder.path() + "/ca.pem" : settings.ca_file;
  const std::string launch_file = data + "/launch.json";
  const bool is_in_install = occupant.run && settings.commands.has(ankor::JobKind::install);

  bool gives_up_root() const { return users && !users->is_root(); }
  std::string copy() const { return copy_path(settings.state_dir, occupant.slot); }

  std::string fill(const std::string& text) const {
    return ankor::fill_in(ankor::fill_in(ankor::fill_in(text, "{data}", data), "{install}", settings.install_dir()),
                          "{image}", image);
  }

  config::Placeholders placeholders() const {
    config::Placeholders known{.id = occupant.name()};
    for (const uint16_t port : occupant.ports) {
      known.ports.emplace_back(server_template.ports[known.ports.size()], port);
    }
    return known;
  }

  Json agent_config() const;
  Result<Variables> variables(bool needs_every_secret = true) const;
  Result<> make_folders() const;
  Result<> write_config() const;
  Result<> write_files() const;
  std::vector<std::string> arguments(const std::string& finishers_spool) const;
  Unit unit(bool is_finisher) const;
  AgentCommand command(std::string work_folder, const Variables& own, const std::string& finishers_spool = "") const;
};

// Shared files get no game.root, which keeps every recycle policy from wiping them.
Json Preparation::agent_config() const {
  Json agent = server_template.config;
  if (occupant.has_copy) {
    agent.at("game").set("root", copy()).set("imageDir", build);
  }
  if (build.empty() && !is_in_install && agent["game"]["root"].is_null()) agent.at("game").set("root", data);
  if (gives_up_root()) agent.at("game").set("uid", users->uid).set("gid", users->gid);
  agent.at("artifacts").set("spoolDir", spool_of(settings.state_dir, occupant));
  if (occupant.run) {
    // With a plugin the node judges idleness, so the agent must not.
    const int64_t idle = occupant.run->has_plugin ? 0 : std::min(occupant.run->idle_limit.count(), config::kMaxSeconds);
    agent.set("recycle", {{"policy", "restart"}, {"emptySeconds", idle}});
  }
  return agent;
}

Result<Variables> Preparation::variables(bool needs_every_secret) const {
  Variables own{{"FLEET_TOKEN", start_request.token}};
  if (occupant.run) {
    own = ankor::game_variables(occupant, *start_request.launch, listener_port);
    own["FLEET_LAUNCH_FILE"] = launch_file;
    own["FLEET_DEMO_DIR"] = ankor::DemoStore::folder_for(settings.state_dir, occupant);
  }
  // A file of a fixed name in a shared /tmp would be the first server's for good.
  if (users && users->is_games_alone() && settings.isolation != wire::Isolation::units) own["TMPDIR"] = data;
  // The agent leaves the match's file there, and the game of an image sees no other of its folders.
  if (image_start) own["TMPDIR"] = data;
  const config::Placeholders known = placeholders();
  for (const auto& [name, value] : server_template.env) {
    const auto filled = known.fill(fill(value));
    if (!filled) return Error{cat("env.", name, " ", filled.error().message)};
    own[name] = *filled;
  }
  for (const std::string& name : server_template.secrets) {
    if (settings.secrets_dir.empty() && !needs_every_secret) continue;
    if (settings.secrets_dir.empty()) return Error{cat("the secret ", name, " needs a node with --secrets-dir")};
    const auto value = io::read_secret(name.c_str(), settings.secrets_dir + "/" + name);
    if (value) own[name] = *value;
    if (!value && needs_every_secret) return Error{cat("the secret ", name, ": ", value.error().message)};
  }
  if (image_start) image_start->add_to(own);
  return own;
}

Result<> Preparation::make_folders() const {
  const std::string& state_dir = settings.state_dir;
  Result<> made = make_launch_folder(folder.path(), users);
  if (made) made = make_games_folder(data, users);
  if (made && occupant.run) made = make_games_folder(ankor::DemoStore::folder_for(state_dir, occupant), users);
  if (!made || !users) return made;

  made = own_folder(cat(state_dir, "/slots/", occupant.slot), 0, 0, kPassage);
  if (made && occupant.has_copy) made = make_games_folder(copy(), users);
  const bool has_match_files = !server_template.config["artifacts"]["paths"].is_null();
  return made && has_match_files ? give_spool(spool_of(state_dir, occupant), *users) : made;
}

Result<> Preparation::write_config() const {
  const std::string path = folder.path() + "/config.json";
  Result<> written = io::replace_file(path, agent_config().pretty());
  folder.give_to_agent(path);
  if (!written || ca_file == settings.ca_file) return written;

  const auto certificates = io::read_file(settings.ca_file);
  written = certificates ? io::replace_file(ca_file, *certificates) : certificates.error();
  if (written) chmod(ca_file.c_str(), S_IRUSR | S_IRGRP | S_IROTH);
  return written;
}

Result<> Preparation::write_files() const {
  Result<> ready = write_config();
  if (ready) ready = io::replace_file(folder.path() + "/tenant.json", to_json(occupant).dump());
  if (ready && occupant.has_copy) ready = record_copy(settings.state_dir, occupant, server_template.config);
  if (!ready) return ready;
  if (!occupant.run) return io::replace_file(folder.start_file(), to_start_file(start_request, build).pretty());
  folder.write_node_endpoint({listener_port, occupant.run->key});
  ready = io::replace_file(launch_file, start_request.launch->whole.pretty() + "\n");
  if (ready && users &&
      lchown(launch_file.c_str(), static_cast<uid_t>(users->uid), static_cast<gid_t>(users->gid)) != 0) {
    return io::system_error("cannot give away ", launch_file);
  }
  return ready;
}

std::vector<std::string> Preparation::arguments(const std::string& finishers_spool) const {
  const int64_t whole_memory_mb = (sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)) >> 20;
  std::vector<std::string> words;
  words.reserve(settings.commands.wrapper.size());
  for (const std::string& word : settings.commands.wrapper) {
    words.push_back(ankor::fill_in(word, ankor::kMemoryPlaceholder, cat(config.memory_mb.value_or(whole_memory_mb))));
  }
  if (is_overlaid) std::ranges::copy(overlay_prefix(copy(), build, *users), std::back_inserter(words));
  words.push_back(settings.agent);
  const auto add = [&](std::string_view flag, const std::string& value) {
    if (!value.empty()) words.push_back(cat(flag, "=", value));
  };
  add("--launch-dir", folder.path());
  add("--config", folder.path() + "/config.json");
  add("--ca-file", ca_file);
  add("--server-id", occupant.name());
  add("--game-version", server_template.version);
  add("--address", config.pinned_ip.empty() ? settings.identity.address : config.pinned_ip);
  add("--location", settings.identity.location);
  add("--sdk-port", "0");
  for (size_t index = 0; index < occupant.ports.size(); ++index) {
    add("--port", cat(server_template.ports[index], "=", occupant.ports[index]));
  }
  for (const auto& [key, value] : server_template.meta) add("--meta", cat(key, "=", value));
  if (occupant.run) {
    add("--max-players", cat(start_request.launch->max_players));
    words.emplace_back("--once");
  } else {
    add("--discovery", config.controller.base_url());
    add("--meta", "deployment=" + start_request.role.deployment);
  }
  add("--finish", finishers_spool);
  if (gives_up_root()) add("--run-as", cat(users->agent, ":", users->uid, ":", users->gid));
  if (users && users->is_games_alone()) add("--max-processes", cat(server_template.resources.processes));
  if (settings.isolation == wire::Isolation::units) words.emplace_back("--in-unit");
  if (occupant.has_copy) words.emplace_back("--copy-image");

  if (server_template.command.empty()) {
    words.emplace_back("--");
    std::ranges::copy(image_start->command, std::back_inserter(words));
    return words;
  }
  words.insert(words.end(), {"--expand-args", "--"});
  for (const std::string& word : server_template.command) words.push_back(fill(word));
  return words;
}

Unit Preparation::unit(bool is_finisher) const {
  constexpr Seconds kForFilesAndResults = 30s;
  config::Placeholders any = placeholders();
  any.sdk_port = 0;
  const auto parsed = config::read_config(agent_config().dump(), any);
  const config::Stop stop = parsed ? parsed->stop : config::Stop();

  // As Discovery names the server. Another controller's ids may differ only at their end.
  const std::string& id = occupant.id.str();
  const std::string name = occupant.run ? id : cat(occupant.role.deployment, "-", id.substr(0, id.find('-')));
  Unit unit{.name = cat(is_finisher ? "fleet-finisher-" : "fleet-server-", name),
            .description = cat(is_finisher ? "Delivers what is left of " : "Game server ", printable(occupant.name())),
            .limits = server_template.resources,
            .stop_timeout = stop.wait_for_sessions + stop.command_timeout + stop.term_timeout + kForFilesAndResults,
            .log = folder.log(),
            .paths = {settings.state_dir, settings.agent, io::program_beside_us("fleet-node"),
                      start_request.server_template.build.path}};
  if (occupant.run) unit.limits.size = occupant.role.size;
  return unit;
}

AgentCommand Preparation::command(std::string work_folder, const Variables& own,
                                  const std::string& finishers_spool) const {
  AgentCommand agent{.command = {.arguments = arguments(finishers_spool),
                                 .folder = std::move(work_folder),
                                 .environment = environment_with(own),
                                 .outlives_us = true},
                     .gives_up_root = gives_up_root()};
  if (settings.isolation == wire::Isolation::units) agent.unit = unit(!finishers_spool.empty());
  return agent;
}

}  // namespace

Result<std::optional<Users>> users_of(const Settings& settings, const SlotOccupant& launch, const Json& agent_config) {
  const Json& game = agent_config["game"];
  if (!settings.supply.users) {
    if (!game["uid"].is_null() && game["uid"].integer() != getuid()) return Error{"game.uid needs a node that is root"};
    return std::optional<Users>();
  }
  if (launch.user_pair == 0) {
    // An earlier node has started it, as the user who has its folder.
    const int64_t user = folder_of(settings.state_dir, launch).agents_user().value_or(0);
    return std::optional(Users{user, user, user});
  }
  const auto users = users_for(launch.user_pair, game, *settings.supply.users);
  if (!users) return users.error();
  return std::optional(*users);
}

Result<AgentCommand> prepare_agent(const LaunchContext& context) {
  if (std::error_code ignored; !context.build.empty() && !std::filesystem::is_directory(context.build, ignored)) {
    return Error{"the build's folder is not on this node"};
  }
  const auto users = users_of(context.settings, context.occupant, template_of(context).config);
  if (!users) return users.error();
  Preparation launch{context, *users};
  const wire::ServerTemplate& server_template = launch.server_template;
  if (Result<> found = check_command_is_in(context.build, server_template); !found) return found.error();
  if (server_template.build.kind() == wire::Build::Kind::image) {
    const auto start = start_of_image(context.fetched, launch.copy(), launch.data, server_template.command);
    if (!start) return start.error();
    launch.image_start = *start;
  }
  const auto variables = launch.variables();
  Result<> ready = variables ? Result<>() : variables.error();
  if (ready && *users && !context.build.empty()) ready = check_can_read(**users, context.build);
  if (ready) ready = launch.make_folders();
  if (ready) ready = launch.write_files();
  if (!ready) return ready.error();
  return launch.command(launch.is_in_install           ? context.settings.install_dir()
                        : server_template.build.shared ? context.build
                                                       : launch.data,
                        *variables);
}

Result<FinisherCommand> prepare_finisher(const Settings& settings, const Config& config, const Finisher& finisher) {
  const process::LaunchFolder folder = folder_of(settings.state_dir, finisher.launch);
  const std::string spool = finishers_spool_of(settings.state_dir, finisher.launch);
  if (finisher.holds_slot && folder.unsent().is_raised() && access(spool.c_str(), F_OK) != 0) {
    const std::string in_slot = spool_of(settings.state_dir, finisher.launch);
    if (std::rename(in_slot.c_str(), spool.c_str()) != 0 && errno != ENOENT) {
      return io::system_error("cannot move ", in_slot);
    }
  }
  // The game's folder is another's by now.
  if (!finisher.holds_slot) folder.unspooled().lower();
  folder.forget_exit();

  const auto text = io::read_file(folder.start_file());
  const auto frame = text ? wire::parse_frame(*text) : text.error();
  auto start_request = frame ? read_json(*frame, wire::read_start_request) : frame.error();
  if (!start_request) return start_request.error();
  start_request->token += io::random_secret();

  const wire::Build& build = start_request->server_template.build;
  const auto users = users_of(settings, finisher.launch, start_request->server_template.config);
  if (!users) return users.error();
  const Preparation launch{{settings, config, finisher.launch, *start_request, build.path}, *users};
  // The state folder may have moved, or an operator may have corrected the target. On a full disk the old file will do.
  std::ignore = launch.write_config();
  const auto variables = launch.variables(false);  // Most are the game's.
  if (!variables) return variables.error();
  const bool has_shared_build = build.shared && access(build.path.c_str(), F_OK) == 0;
  return FinisherCommand{launch.command(has_shared_build ? build.path : launch.data, *variables, spool),
                         start_request->token};
}

void remove_finishers_spool(const std::string& state_dir, const SlotOccupant& launch) {
  rmdir(finishers_spool_of(state_dir, launch).c_str());
}

bool has_files_in_slot(const std::string& state_dir, const SlotOccupant& launch) {
  const process::LaunchFolder folder = folder_of(state_dir, launch);
  const bool has_moved_spool = access(finishers_spool_of(state_dir, launch).c_str(), F_OK) == 0;
  return folder.unsent().is_raised() && (folder.unspooled().is_raised() || !has_moved_spool);
}

std::optional<SlotOccupant> occupant_in(const process::LaunchFolder& folder) {
  const auto text = io::read_file(folder.path() + "/tenant.json");
  const auto document = text ? Json::parse(*text) : text.error();
  if (auto occupant = document ? read_json(*document, read_occupant) : document.error()) {
    if (occupant->run) occupant->run->was_ready = true;  // Assumed, so that no start timeout ends a match.
    if (occupant->run) occupant->run->commands.clear();
    return *occupant;
  }
  const std::string slot = folder.name().substr(folder.name().find('.') + 1);
  if (!wire::is_uuid(folder.id()) || !wire::is_slot_id(slot)) return std::nullopt;
  return SlotOccupant{wire::LaunchId(folder.id()), slot};
}

}  // namespace fleet::node
