#pragma once

#include <stop_token>

#include "node/core/users.h"
#include "node/settings.h"

// Who owns what in the state folder of a root node. Every folder on the way to a server's own is root's, and can be
// passed through but not listed. Nothing is assumed of how a folder was made, so each gets its owner and mode anew.
namespace fleet::node {

inline constexpr mode_t kPassage = 0711;
inline constexpr mode_t kPrivate = 0700;

Result<> make_if_missing(const std::string& path);  // With its parents.
// The same, with that owner and mode.
Result<> own_folder(const std::string& path, int64_t uid, int64_t gid, mode_t mode);
// The same, for one that is the game's alone. Without `users` it is the node's, as the game is.
Result<> make_games_folder(const std::string& path, const std::optional<Users>& users);
Result<> make_launch_folder(const std::string& path, const std::optional<Users>& users);
Result<> give_spool(const std::string& path, const Users& users);  // With the files that wait in it.
// These two walk whole folders, and block. The copy stays closed until make_games_folder().
Result<> give_copy(const std::string& path, const Users& users, const std::stop_token& stop);
void open_build_to_all(const std::string& path, const std::stop_token& stop);

// Closes what an ended launch has left to its users, who may be another server's one day.
void take_back(const std::string& state_dir, const SlotOccupant& ended);

Result<> check_can_read(const Users& users, const std::string& build);
Result<> check_servers_can_reach(const std::string& state_dir);
void hide_secrets_from_servers(const Settings& settings);

}  // namespace fleet::node
