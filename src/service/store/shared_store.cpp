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
    if (std::exchange(restoring_to_, epoch.id) != epoch.id) unrestored_ = records().all();
    if (!unrestored_.empty()) return restore();
    if (const Millis wait = std::max(kGrace - epoch.age, kQuiet - epoch.since_restore); wait > 0ms) {
      waits(wait);
      return wait_.after(wait, [this] { connected(); });
    }
  }
  begin_loading();
  load(epoch.id, [this, id = epoch.id](Records loaded) {
    epoch_ = id;
    finish_loading(std::move(loaded));
  });
}

// One batch at a time, so at the pace that the server reads. After a lost connection it carries on where it was.
void SharedStore::restore() {
  if (unrestored_.empty()) return connected();
  Changes batch;
  size_t left = unrestored_.size();
  for (size_t bytes = 0; left > 0 && batch.size() < kBatchRecords && bytes < kBatchBytes;) {
    const Row& row = *unrestored_[--left];
    if (row.expires_at() <= now()) continue;
    bytes += row.value().size();
    batch.emplace_back(row.key(), Record{std::string(row.value()), row.revision(), row.expires_at()});
  }
  put_back(restoring_to_, std::move(batch), [this, left] {
    unrestored_.resize(left);
    restore();
  });
}

}  // namespace fleet::store
