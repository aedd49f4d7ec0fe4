#include "sdk_http/watchers.h"

#include <sys/eventfd.h>

namespace fleet::sdk_http {

Watcher::Watcher() : wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {}

bool Watcher::push(View view) {
  const std::lock_guard lock(mutex_);
  if (fell_behind_) return false;
  if (waiting_bytes_ >= kMaxWaitingBytes) {
    waiting_.clear();
    fell_behind_ = true;
    return true;
  }
  waiting_bytes_ += view->size();
  waiting_.push_back(std::move(view));
  return waiting_.size() == 1;
}

View Watcher::pop() {
  const std::lock_guard lock(mutex_);
  if (waiting_.empty()) return nullptr;
  View view = std::move(waiting_.front());
  waiting_.pop_front();
  waiting_bytes_ -= view->size();
  return view;
}

bool Watcher::fell_behind() {
  const std::lock_guard lock(mutex_);
  return fell_behind_;
}

void Watcher::wake() const { eventfd_write(wake_.get(), 1); }

void Watcher::clear_wake() const {
  eventfd_t count = 0;
  eventfd_read(wake_.get(), &count);
}

void Watchers::forget_the_gone() {
  std::erase_if(watchers_, [](const std::weak_ptr<Watcher>& watcher) { return watcher.expired(); });
}

bool Watchers::add(const std::shared_ptr<Watcher>& watcher, View first) {
  forget_the_gone();
  if (watchers_.size() >= kMaxWatchers || watcher->wake_fd() < 0) return false;
  watcher->push(std::move(first));
  watchers_.push_back(watcher);
  return true;
}

void Watchers::push(const View& view, List& to_wake) {
  forget_the_gone();
  for (const std::weak_ptr<Watcher>& weak : watchers_) {
    if (auto watcher = weak.lock(); watcher && watcher->push(view)) to_wake.push_back(std::move(watcher));
  }
}

}  // namespace fleet::sdk_http
