#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "io/fd.h"

namespace fleet::sdk_http {

using View = std::shared_ptr<const std::string>;

// The views that one reader of /watch/gameserver has yet to be sent.
class Watcher {
 public:
  static constexpr size_t kMaxWaitingBytes = 1 << 20;

  Watcher();

  bool push(View view);  // True if the reader needs wake(). No I/O, so it may be called under a lock.
  void wake() const;

  View pop();  // Null if nothing waits.
  bool fell_behind();
  int wake_fd() const { return wake_.get(); }
  void clear_wake() const;

 private:
  io::Fd wake_;
  std::mutex mutex_;
  std::deque<View> waiting_;
  size_t waiting_bytes_ = 0;
  bool fell_behind_ = false;
};

// Everyone who watches. Call both methods under the lock that orders the views, so that none is missed or swapped.
class Watchers {
 public:
  static constexpr size_t kMaxWatchers = 512;
  using List = std::vector<std::shared_ptr<Watcher>>;

  bool add(const std::shared_ptr<Watcher>& watcher, View first);  // It watches for as long as it lives.
  void push(const View& view, List& to_wake);

 private:
  void forget_the_gone();

  std::vector<std::weak_ptr<Watcher>> watchers_;
};

}  // namespace fleet::sdk_http
