#pragma once

#include "agent/flags.h"

// How an agent that a root node has started comes to be one server's, and no more.
namespace fleet::agent {

// Takes in the variables that the node has left in a file. Until now this process, and any wrapper before it, was root,
// and so could not be given a deployment's LD_PRELOAD; and systemd would show a unit's variables to everyone.
Result<> load_launch_environment();

// With --run-as: gives up root for the two users of io::FileIdentity. Call it before there is a second thread.
Result<> give_up_root(const Flags& flags);

// At the very end. A process with two users cannot look into itself, which LeakSanitizer must.
void give_up_games_user();

// In a unit, whose /dev/shm is its own. What a killed game has left there would count against the next one's memory.
void empty_shared_memory();

}  // namespace fleet::agent
