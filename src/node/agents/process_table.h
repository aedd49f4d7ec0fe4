#pragma once

#include <functional>

#include "io/fd.h"
#include "node/core/state.h"

// Processes that need not be our children.
namespace fleet::node {

std::optional<ProcessId> identify(int64_t pid);

// A pidfd, which stays with that process whatever becomes of its pid. Empty if it has gone.
io::Fd open_process(const ProcessId& process);
void send_signal(const io::Fd& process, int signal);

// Each process that has a /proc/PID/`file` which we can read, with the words in it.
void each_process(const char* file,
                  const std::function<void(const ProcessId&, const std::vector<std::string_view>&)>& visit);
std::optional<uid_t> real_user_of(const ProcessId& process);
// At one stroke, which nothing that forks can outrun. Only for users that are one server's alone.
void kill_all_of_users(uid_t agent, uid_t game);

}  // namespace fleet::node
