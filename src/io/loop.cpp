#include "io/loop.h"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <csignal>
#include <list>

namespace fleet::io {
namespace {

namespace asio = boost::asio;
using Steady = std::chrono::steady_clock;

// The monotonic time at which the Unix epoch began.
Steady::time_point epoch() {
  static const Steady::time_point value = Steady::now() - std::chrono::system_clock::now().time_since_epoch();
  return value;
}

void await_signal(asio::signal_set& set, const std::function<void(int)>& handler) {
  set.async_wait([&set, handler](boost::system::error_code error, int signal) {
    if (error) return;
    await_signal(set, handler);
    handler(signal);
  });
}

}  // namespace

Time now() {
  const Steady::time_point start = epoch();
  return Time(std::chrono::floor<Millis>(Steady::now() - start));
}

struct Loop::Parts {
  asio::io_context context{1};
  asio::steady_timer alarm{context};
  Time alarm_at = kNever;
  std::list<asio::signal_set> signals;
};

Loop::Loop() : parts_(std::make_unique<Parts>()) {}
Loop::~Loop() = default;

asio::io_context& Loop::context() { return parts_->context; }
void Loop::post(Task task) { asio::post(context(), std::move(task)); }
void Loop::stop() { context().stop(); }

void Loop::run() {
  const auto keep_running = asio::make_work_guard(context());
  context().run();
  context().restart();
}

void Loop::on_signals(std::initializer_list<int> signals, const std::function<void(int)>& handler) {
  asio::signal_set& set = parts_->signals.emplace_back(context());
  sigset_t mask;
  sigemptyset(&mask);
  for (const int signal : signals) {
    set.add(signal);
    sigaddset(&mask, signal);
  }
  pthread_sigmask(SIG_UNBLOCK, &mask, nullptr);  // Whoever started us may have left them blocked.
  await_signal(set, handler);
}

void Loop::wake_by(Time time) {
  if (time >= parts_->alarm_at) return;
  parts_->alarm_at = time;
  parts_->alarm.expires_at(epoch() + time.time_since_epoch());
  parts_->alarm.async_wait([this](boost::system::error_code error) {
    if (error) return;
    parts_->alarm_at = kNever;
    run_due();
  });
}

struct FdWatch::State : std::enable_shared_from_this<State> {
  using Descriptor = asio::posix::stream_descriptor;

  State(Loop& loop, int fd) : descriptor(loop.context(), fd) {}

  void wait(Descriptor::wait_type type, Task& slot, Task task) {
    const bool is_waiting = static_cast<bool>(slot);
    slot = std::move(task);
    if (is_waiting) return;
    descriptor.async_wait(type, [self = shared_from_this(), &slot](boost::system::error_code) {
      const Task due = std::exchange(slot, nullptr);
      if (due) due();
    });
  }

  Descriptor descriptor;
  Task on_readable;
  Task on_writable;
};

FdWatch::FdWatch(Loop& loop, int fd) : state_(std::make_shared<State>(loop, fd)) {}

FdWatch::~FdWatch() {
  state_->on_readable = state_->on_writable = nullptr;
  state_->descriptor.release();
}

void FdWatch::when_readable(Task task) {
  state_->wait(State::Descriptor::wait_read, state_->on_readable, std::move(task));
}

void FdWatch::when_writable(Task task) {
  state_->wait(State::Descriptor::wait_write, state_->on_writable, std::move(task));
}

}  // namespace fleet::io
