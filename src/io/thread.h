#pragma once

#include <thread>

#include "base/scheduler.h"

namespace fleet::io {

// A thread that takes no signals, so that none of its system calls is interrupted.
// It is not joinable if the system has no thread to give, which a game that forks without end can cause.
std::thread start_thread(Task task);

// The same with a small stack, for threads of which there may be a thousand. False if there is none to give.
bool start_detached(Task task);

}  // namespace fleet::io
