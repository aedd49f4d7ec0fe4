#include "service/store/shared_store.h"

#include <algorithm>

namespace fleet::store {

void SharedStore::connected() {
  greet([this](const Epoch& epoch) { greeted(epoch); });
}

void SharedStore::disconnected() {
  wait_.cancel();
  set_available(false);
}

void SharedStore::greeted(const Epoch& epoch) {
  if (epoch.id != epoch_) {
    if (std::exchange(restoring_to_, epoch.id) != epoch.id) {
      unrestored_.clear();
      for (const auto& [key, record] : records()) unrestored_.push_back(key);
    }
    if (!unrestored_.empty()) return restore();
    if (const Millis wait = std::max(kGrace - epoch.age, kQuiet - epoch.since_restore); wait > 0ms) {
      waits(wait);
      return wait_.after(wait, [this] { connected(); });
    }
  }
  load(epoch.id, [this, id = epoch.id](Records loaded) {
    epoch_ = id;
    replace_all(std::move(loaded));
    set_available(true);
  });
}

// One batch at a time, so at the pace that the server reads. After a lost connection it carries on where it was.
void SharedStore::restore() {
  if (unrestored_.empty()) return connected();
  Changes batch;
  size_t left = unrestored_.size();
  for (size_t bytes = 0; left > 0 && batch.size() < kBatchRecords && bytes < kBatchBytes;) {
    const auto found = records().find(unrestored_[--left]);
    if (found == records().end()) continue;  // It has run out meanwhile.
    bytes += found->second.value.size();
    batch.emplace_back(*found);
  }
  put_back(restoring_to_, std::move(batch), [this, left] {
    unrestored_.resize(left);
    restore();
  });
}

}  // namespace fleet::store
