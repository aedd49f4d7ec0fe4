#pragma once

#include <stop_token>

#include "node/core/reuse.h"

// What a node keeps for reuse, as it lies in the state folder.
namespace fleet::node {

std::string copy_path(const std::string& state_dir, const std::string& slot);
std::string overlay_folder_of(const std::string& copy);  // For what the kernel needs beside it.

// Writes down whose the slot's copy is, and which files in it are a match's. A copy with no record is never removed.
Result<> record_copy(const std::string& state_dir, const SlotOccupant& occupant, const Json& agent_config);

wire::LaunchId launch_of_copy(const std::string& state_dir, const std::string& slot);  // By that record.

std::vector<Kept> find_kept(const std::string& state_dir);

// The rest walk whole folders, and block.

// Before its first wipe an agent uploads what looks like its own match files. In a copy that another deployment has
// used, this removes those, as that wipe would.
Result<> keep_others_files_from(const std::string& deployment, const Json& agent_config, const std::string& copy);

// Empties a copy that is to be an overlay's upper folder, but for the match files that its next agent would upload.
void clear_for_overlay(const std::string& copy, const Json& agent_config, const std::stop_token& stop);

struct DiskUse {
  int64_t taken = 0;   // What removing it would free.
  int64_t copied = 0;  // What a copy would take, which has no holes and no hard links.
};
DiskUse measure(const std::string& path, const std::stop_token& stop);

// Removes a copy, or a launch's {data} or folder, but for any match files that an agent did not live to spool.
Result<> clear_kept(const Kept& kept, const std::stop_token& stop);

}  // namespace fleet::node
