#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include "base/scheduler.h"
#include "io/fd.h"
#include "session/view.h"

namespace fleet::sdk {

// The views that one reader has yet to be sent. Sizes are what they would take to send.
class Watcher {
 public:
  // Past this, a view that changes no state or allocation gives way to the next.
  static constexpr size_t kBehindBytes = 1 << 20;
  // Past this, in views that cannot give way, the reader is cut off.
  static constexpr size_t kMaxWaitingBytes = 16 << 20;

  Watcher();

  enum class Pushed : uint8_t { quietly, needs_wake, cut_off };
  Pushed push(session::SharedView view);  // No I/O, so it may be called under a lock.
  void wake() const;

  session::SharedView pop();  // Null if nothing waits.
  bool is_cut_off() const { return cut_off_; }
  int wake_fd() const { return wake_.get(); }
  void clear_wake() const;

 private:
  struct Waiting {
    session::SharedView view;
    size_t bytes;
    bool may_give_way;
  };

  io::Fd wake_;
  std::mutex mutex_;
  std::deque<Waiting> waiting_;
  size_t waiting_bytes_ = 0;
  std::optional<session::Stage> newest_stage_;
  std::atomic<bool> cut_off_ = false;
};

// Everyone who watches. Call both methods under the lock that orders the views, so that none is missed or swapped.
class Watchers {
 public:
  static constexpr size_t kMaxWatchers = 512;

  explicit Watchers(size_t limit = kMaxWatchers) : limit_(limit) {}

  Result<std::shared_ptr<Watcher>> add(session::SharedView first);  // It watches for as long as it lives.
  Task push(const session::SharedView& view);                       // The task, if any, is for after the lock.

 private:
  void forget_ended();

  size_t limit_;
  std::vector<std::weak_ptr<Watcher>> watchers_;
};

}  // namespace fleet::sdk
