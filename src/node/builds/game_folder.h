#pragma once

#include "wire/server_template.h"

namespace fleet::node {

// The folder that a game's command is relative to, for a build that has been fetched into `fetched`. People pack a
// folder as often as its contents, so that is the build's one top folder if the command is only in there.
std::string game_folder_in(const std::string& fetched, const wire::ServerTemplate& server_template);

// Fails if the command is not where it is said to be, and the build has a file of its name elsewhere.
Result<> check_command_is_in(const std::string& game_folder, const wire::ServerTemplate& server_template);

}  // namespace fleet::node
