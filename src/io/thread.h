#pragma once

#include <csignal>
#include <thread>

#include "base/scheduler.h"

namespace fleet::io {

// Blocks this thread's signals while it lives. A thread or a process that is started meanwhile inherits the mask.
class BlockedSignals {
 public:
  BlockedSignals();
  ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

// A thread that takes no signals, so that none of its system calls is interrupted.
// It is not joinable if the system has no thread to give, which a game that forks without end can cause.
std::thread start_thread(Task task);

// The same with a small stack, for threads of which there may be a thousand. False if there is none to give.
bool start_detached(Task task);

}  // namespace fleet::io
