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
    if (has_copy() && restoring_to_ != epoch.id) {
      restoring_to_ = epoch.id;
      unrestored_ = records().all();
      has_found_what_has_gone_ = false;
    }
    if (has_copy() && (!unrestored_.empty() || !has_found_what_has_gone_)) return restore();
    if (const Millis wait = std::max(kGrace - epoch.age, kQuiet - epoch.since_restore); wait > 0ms) {
      waits(wait);
      return wait_.after(wait, [this] { connected(); });
    }
  }
  begin_loading();
  load(epoch.id, std::nullopt, [this, epoch](Records loaded) {
    epoch_ = epoch.id;
    span_ = epoch.span;
    restoring_to_.clear();
    finish_loading(std::move(loaded));
  });
}

// One batch at a time, so at the pace that the server reads. After a lost connection it carries on where it was.
void SharedStore::restore() {
  if (unrestored_.empty() && has_found_what_has_gone_) return connected();
  if (unrestored_.empty()) return erase_what_has_gone();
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

// It comes last, because from here on the server refuses what an older copy would put back.
void SharedStore::erase_what_has_gone() {
  const Span ours{span_.since, std::max(span_.through, last_applied_revision())};
  load(restoring_to_, ours, [this, ours](const Records& theirs) {
    for (const Row::Held& row : theirs.all()) {
      const Row* own = records().find(row->key());
      const bool has_gone = ours.covers(row->revision()) && (own == nullptr || own->expires_at() <= now());
      if (has_gone && !row->value().empty()) {
        unrestored_.push_back(Row::make(row->key(), "", ours.through, now() + kErasureLifetime));
      }
    }
    has_found_what_has_gone_ = true;
    restore();
  });
}

}  // namespace fleet::store
