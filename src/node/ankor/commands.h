#pragma once

#include "node/ankor/core/images.h"
#include "node/core/config.h"
#include "node/core/state.h"

namespace fleet::node::ankor {

inline constexpr std::string_view kPluginPath = "/ws/plugin";
inline constexpr std::string_view kMemoryPlaceholder = "{memory_mb}";

// What is particular to a game, and all that a node runs. It comes from the node's own config file, and no controller
// can set any of it.
struct Commands {
  struct Tool {
    std::vector<std::string> command;
    std::vector<std::string> allowed;  // The repositories that its image may be from.
  };

  std::optional<wire::ServerTemplate> launch;
  bool has_plugin = false;
  uint16_t plugin_port = kPluginPort;
  std::vector<std::string> wrapper;
  std::string image{Images::kNoImage};
  std::array<Tool, kJobKinds.size()> tools;

  const Tool& tool(JobKind kind) const { return tools[static_cast<size_t>(kind)]; }
  bool has(JobKind kind) const { return !tool(kind).command.empty(); }
};

inline std::string install_dir(const std::string& state_dir) { return state_dir + "/install"; }

Commands read_commands(const Field& top);

std::string_view repository_of(std::string_view image);  // Without its tag and its digest.

// Fills in a placeholder of the node's, but not a shell's ${name}.
std::string fill_in(std::string text, std::string_view placeholder, const std::string& value);

// The variables that Ankor's game image reads. They hold a controller's text, so no placeholder in them may be filled.
wire::ByName<std::string> game_variables(const SlotOccupant& occupant, const wire::GameLaunch& launch,
                                         uint16_t listener_port);

}  // namespace fleet::node::ankor
