#include "sdk/watchers.h"

#include <sys/eventfd.h>

#include "io/log.h"

namespace fleet::sdk {

namespace {

size_t rough_size(const session::View& view) {
  constexpr size_t kFixedBytes = 400;
  constexpr size_t kEntryBytes = 64;
  size_t bytes = kFixedBytes + (kEntryBytes * (view.counters.size() + view.identity.ports.size()));
  for (const wire::Meta* entries : {&view.labels, &view.annotations}) {
    for (const auto& [key, value] : *entries) bytes += kEntryBytes + key.size() + value.size();
  }
  const auto add_values = [&](const wire::Values& values) {
    for (const std::string& value : values) bytes += sizeof(std::string) + value.size();
  };
  for (const auto& [name, list] : *view.lists) add_values(list.values);
  if (view.players) add_values(*view.players->ids);
  for (const RawJson* context : {view.session_context.get(), view.backfill_context.get()}) {
    if (context != nullptr) bytes += context->text.size();
  }
  return bytes;
}

}  // namespace

Watcher::Watcher() : wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {}

Watcher::Pushed Watcher::push(session::SharedView view) {
  const std::lock_guard lock(mutex_);
  if (cut_off_) return Pushed::quietly;
  while (waiting_bytes_ >= kBehindBytes && waiting_.back().may_give_way) {
    waiting_bytes_ -= waiting_.back().bytes;
    waiting_.pop_back();
  }
  if (waiting_bytes_ >= kMaxWaitingBytes) {
    waiting_.clear();
    cut_off_ = true;
    return Pushed::cut_off;
  }
  const bool same_stage = newest_stage_ == view->stage;
  newest_stage_ = view->stage;
  const size_t bytes = rough_size(*view);
  waiting_bytes_ += bytes;
  waiting_.push_back({std::move(view), bytes, same_stage});
  return waiting_.size() == 1 ? Pushed::needs_wake : Pushed::quietly;
}

session::SharedView Watcher::pop() {
  const std::lock_guard lock(mutex_);
  if (waiting_.empty()) return nullptr;
  Waiting first = std::move(waiting_.front());
  waiting_.pop_front();
  waiting_bytes_ -= first.bytes;
  return std::move(first.view);
}

void Watcher::wake() const { eventfd_write(wake_.get(), 1); }

void Watcher::clear_wake() const {
  eventfd_t count = 0;
  eventfd_read(wake_.get(), &count);
}

void Watchers::forget_ended() {
  std::erase_if(watchers_, [](const std::weak_ptr<Watcher>& watcher) { return watcher.expired(); });
}

Result<std::shared_ptr<Watcher>> Watchers::add(session::SharedView first) {
  forget_ended();
  auto watcher = watchers_.size() < limit_ ? std::make_shared<Watcher>() : nullptr;
  if (!watcher || watcher->wake_fd() < 0) {
    return Error{cat("there are ", watchers_.size(), " watchers already"), "full"};
  }
  watcher->push(std::move(first));
  watchers_.push_back(watcher);
  return watcher;
}

Task Watchers::push(const session::SharedView& view) {
  forget_ended();
  std::vector<std::shared_ptr<Watcher>> to_wake;
  size_t cut = 0;
  for (const std::weak_ptr<Watcher>& weak : watchers_) {
    auto watcher = weak.lock();
    const Watcher::Pushed pushed = watcher ? watcher->push(view) : Watcher::Pushed::quietly;
    if (pushed == Watcher::Pushed::cut_off) ++cut;
    if (pushed != Watcher::Pushed::quietly) to_wake.push_back(std::move(watcher));
  }
  if (to_wake.empty()) return nullptr;
  return [to_wake = std::move(to_wake), cut] {
    if (cut > 0) {
      log::warn("cutting off ", cut, " of the game's watchers, which left ", Watcher::kMaxWaitingBytes >> 20,
                " MiB of states and allocations unread");
    }
    for (const auto& watcher : to_wake) watcher->wake();
  };
}

}  // namespace fleet::sdk
