#include "io/worker.h"

#include "io/thread.h"

namespace fleet::io {

Worker::Worker() : thread_(start_thread([this] { loop_.run(); })) {}

Result<> Worker::started() const {
  return thread_.joinable() ? Result<>()
                            : Error{"cannot start a thread: see ulimit -u and -v, and the container's limits"};
}

void Worker::stop() {
  loop_.stop();
  if (thread_.joinable()) thread_.join();
}

}  // namespace fleet::io
