#include "io/thread.h"

#include <pthread.h>
#include <memory>
#include <system_error>

namespace fleet::io {

namespace {

constexpr size_t kSmallStackBytes = 256 << 10;

void* run_and_delete(void* task) {
  (*std::unique_ptr<Task>(static_cast<Task*>(task)))();
  return nullptr;
}

}  // namespace

BlockedSignals::BlockedSignals() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before_);
}

std::thread start_thread(Task task) {
  const BlockedSignals blocked;
  try {
    return std::thread(std::move(task));
  } catch (const std::system_error&) {
    return {};
  }
}

bool start_detached(Task task) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_attr_setstacksize(&attributes, kSmallStackBytes);
  auto* const handed_over = new Task(std::move(task));
  pthread_t thread{};
  const BlockedSignals blocked;
  const bool started = pthread_create(&thread, &attributes, run_and_delete, handed_over) == 0;
  pthread_attr_destroy(&attributes);
  if (!started) delete handed_over;
  return started;
}

}  // namespace fleet::io
