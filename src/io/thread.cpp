#include "io/thread.h"

#include <csignal>
#include <system_error>

namespace fleet::io {

std::thread start_thread(Task task) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  std::thread thread;
  try {
    thread = std::thread(std::move(task));
  } catch (const std::system_error&) {
    thread = {};
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return thread;
}

bool start_detached(Task task) {
  std::thread thread = start_thread(std::move(task));
  if (!thread.joinable()) return false;
  thread.detach();
  return true;
}

}  // namespace fleet::io
