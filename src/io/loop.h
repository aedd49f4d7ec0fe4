#pragma once

#include <memory>

#include "base/scheduler.h"

namespace boost::asio {
class io_context;
}

namespace fleet::io {

// The wall clock as it read at start, advanced by the monotonic one: setting the date moves no deadline.
Time now();

// The Asio loop, behind a header that is quick to compile. Only post() and stop() may come from other threads.
class Loop final : public Scheduler {
 public:
  Loop();
  ~Loop() override;

  Time now() const override { return io::now(); }
  void post(Task task) override;
  void on_signals(std::initializer_list<int> signals, const std::function<void(int)>& handler);
  void run();
  void stop();

  boost::asio::io_context& context();

 private:
  void wake_by(Time time) override;

  struct Parts;
  std::unique_ptr<Parts> parts_;
};

// Waits on a descriptor that someone else owns. Destroy it before the descriptor is closed; no task runs after that.
class FdWatch {
 public:
  FdWatch(Loop& loop, int fd);
  FdWatch(const FdWatch&) = delete;
  FdWatch& operator=(const FdWatch&) = delete;
  ~FdWatch();

  // Each runs its task once. Asking again before then only replaces the task.
  void when_readable(Task task);
  void when_writable(Task task);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace fleet::io
