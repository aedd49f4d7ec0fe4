#include "node/saved_state.h"

#include <filesystem>
#include "io/log.h"
#include "io/loop.h"
#include "node/agent_command.h"
#include "node/ankor/agent_job_runner.h"

namespace fleet::node {

namespace {

std::string state_path(const Settings& settings) { return settings.state_dir + "/state.json"; }
std::string config_path(const Settings& settings) { return settings.state_dir + "/settings.json"; }

Result<State> load_state(const std::string& path) {
  const auto text = io::read_file(path, size_t{64} << 20);
  if (!text && text.error().code == "ENOENT") return State();
  if (!text && text.error().code == "EACCES") return Error{text.error().message, "usage"};
  auto state = text ? read_state(*text) : text.error();
  if (state) return state;
  if (state.error().code == "newer") return Error{cat(path, ": ", state.error().message), "usage"};
  log::warn(path, " is damaged (", state.error().message,
            "), and is kept as state.json.damaged; servers that run are found without it");
  std::rename(path.c_str(), (path + ".damaged").c_str());
  return State();
}

void adopt(State& state, const SlotOccupant& found, const ProcessId& process) {
  SlotOccupant& occupant = state.occupants[found.slot];
  if (occupant.id != found.id) occupant = found;
  if (occupant.ports.empty()) occupant.ports = found.ports;
  occupant.process = process;
  log::info("adopting ", occupant.name(), " in slot ", occupant.slot, ", pid ", process.pid);
}

// Adds what a damaged or outdated state file may lack: the agents that run, and the launches that have work left.
void add_found(const Settings& settings, State& state) {
  const std::string launches = settings.state_dir + "/launches/";
  const auto running = Agents::find_running(launches, settings.supply.users);
  for (const auto& [folder, agent] : running) {
    const auto found = agent.is_finisher ? std::nullopt : occupant_in(process::LaunchFolder(folder));
    if (found) adopt(state, *found, agent.process);
  }

  std::error_code unlisted;
  for (const auto& entry : std::filesystem::directory_iterator(launches, unlisted)) {
    const process::LaunchFolder folder(entry.path());
    const auto found = folder.has_work_left() ? occupant_in(folder) : std::nullopt;
    if (!found) continue;
    const auto occupant = state.occupants.find(found->slot);
    const bool is_slot_taken = occupant != state.occupants.end();
    const bool has_finisher = running.contains(folder.path()) && running.at(folder.path()).is_finisher;
    if (is_slot_taken && occupant->second.id == found->id && !has_finisher) continue;

    const bool is_in_its_slot = !is_slot_taken || occupant->second.id == found->id;
    Finisher& finisher =
        state.finishers.try_emplace(found->id, Finisher{*found, io::now(), is_in_its_slot}).first->second;
    if (!has_finisher) continue;
    const ProcessId& process = running.at(folder.path()).process;
    if (finisher.launch.process == process) continue;
    // Its token is unknown, so another takes its place.
    Agents::kill_all(folder);
    finisher.launch.process = process;
    if (is_slot_taken && is_in_its_slot) state.occupants.erase(occupant);
  }
}

// An unreadable file stops the node, which might otherwise lose slots with matches in them, or dial the wrong
// controller.
Result<Config> load_config(const Settings& settings) {
  const std::string path = config_path(settings);
  const auto text = io::read_file(path);
  if (!text && text.error().code == "ENOENT") return settings.local;
  auto config = text ? read_saved(*text, settings.local) : text.error();
  if (!config) {
    return Error{cat(path, ": ", config.error().message, ". Mend it, or remove it to drop the controller's edits"),
                 "usage"};
  }
  // So that an edit which the operator has overruled does not come back.
  if (to_saved(*config, settings.local).pretty() != *text) std::ignore = save_config(settings, *config);
  return config;
}

Result<ankor::Images::Start> load_images(const Settings& settings) {
  const std::string path = ankor::AgentJobRunner::saved_path(settings.state_dir);
  const auto text = io::read_file(path);
  const auto saved = text ? Json::parse_envelope(*text) : text.error();
  if (!saved && saved.error().code != "ENOENT") log::warn("passing over ", path, ": ", saved.error().message);
  if (saved && (*saved)["format"].integer() > ankor::Images::kFormat) {
    return Error{path + ": a later release has written it", "usage"};
  }
  return ankor::Images::Start{.saved = saved ? *saved : Json(),
                              .game_image = settings.commands.image,
                              .programs = ankor::Programs(settings.state_dir).running(),
                              .is_on_trial = settings.is_on_trial};
}

}  // namespace

Result<SavedState> load_saved(const Settings& settings) {
  const auto config = load_config(settings);
  const auto images = config ? load_images(settings) : config.error();
  auto state = images ? load_state(state_path(settings)) : images.error();
  if (!state) return state.error();
  add_found(settings, *state);
  return SavedState{std::move(*state), *config, *images};
}

Result<> save_state(const Settings& settings, const State& state) {
  return io::replace_file(state_path(settings), to_json(state).dump());
}

Result<> save_config(const Settings& settings, const Config& config) {
  return io::replace_file(config_path(settings), to_saved(config, settings.local).pretty(), io::Lasts::a_power_cut);
}

}  // namespace fleet::node
