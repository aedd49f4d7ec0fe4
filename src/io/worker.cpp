#include "io/worker.h"

#include "io/thread.h"

namespace fleet::io {

Worker::Worker() : thread_(start_thread([this] { loop_.run(); })) {}

void Worker::stop() {
  loop_.stop();
  if (thread_.joinable()) thread_.join();
}

}  // namespace fleet::io
