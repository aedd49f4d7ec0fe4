#include "node/ankor/game_variables.h"

#include "base/text.h"
#include "node/ankor/commands.h"
#include "node/ankor/uploads/demo_store.h"

namespace fleet::node::ankor {

wire::ByName<std::string> game_variables(const SlotOccupant& occupant, const wire::GameLaunch& launch,
                                         const RunPaths& paths, uint16_t listener_port) {
  wire::ByName<std::string> all = {{"FLEET_LAUNCH_FILE", paths.launch_file},
                                   {"FLEET_DEMO_DIR", DemoStore::folder_for(paths.state_dir, occupant)},
                                   {"ANKOR_ALLOCATION_ID", occupant.id.str()},
                                   {"SRCDS_TOKEN", occupant.run->token},
                                   {"CS2_PORT", cat(occupant.ports.front())},
                                   {"CS2_TV_PORT", cat(occupant.ports.back())},
                                   {"CS2_TV_ENABLE", launch.has_tv ? "1" : "0"},
                                   {"CS2_PASSWORD", launch.password},
                                   {"CS2_MAXPLAYERS", cat(launch.max_players)},
                                   {"CS2_GAME_TYPE", cat(launch.mode.type)},
                                   {"CS2_GAME_MODE", cat(launch.mode.mode)},
                                   {"CS2_STARTMAP", launch.map_name.empty() ? "de_dust2" : launch.map_name},
                                   {"CS2_WORKSHOP_MAP", launch.workshop_id},
                                   {"CS2_AUTHKEY", launch.steam_web_api_key},
                                   {"CS2_EXTRA_ARGS", ""}};
  if (occupant.run->has_plugin) {
    all["ANKOR_WS_URL"] =
        cat("ws://127.0.0.1:", listener_port, kPluginPath, "?slot_id=", occupant.slot, "&key=", occupant.run->key);
  }
  return all;
}

}  // namespace fleet::node::ankor
