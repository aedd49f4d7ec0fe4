#pragma once

#include <span>

#include "node/core/users.h"

// Under a root node, a server's copy of its build is an overlay. Only its agent and its game see that, in a mount
// namespace that ends with them. The overlay lies over its own upper folder, so to everyone else that same path holds
// what the server has written, and its match files are where they would be in a plain copy.
namespace fleet::node {

inline constexpr std::string_view kOverlayFlag = "--in-overlay";

// The words that run a command in one. They start fleet-node, which mounts it and then becomes that command.
std::vector<std::string> overlay_prefix(const std::string& copy, const std::string& build, const Users& users);
int run_in_overlay(std::span<char*> words);  // Those after the flag.

// Tries one, and blocks. It needs CAP_SYS_ADMIN, Linux 5.19, and a disk with ext4, XFS or Btrfs.
Result<> check_overlays_work(const std::string& state_dir, const Users& users);
bool has_mount_in(const std::string& copy);  // An overlay would hide it.

}  // namespace fleet::node
