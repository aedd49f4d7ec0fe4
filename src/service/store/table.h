#pragma once

#include "base/codec.h"
#include "service/store/store.h"

namespace fleet::store {

inline constexpr Millis kForever = 0ms;

// The records of one kind, with their type and their lifetime. service/schema.h lists every table.
template <typename Record>
struct Table {
  std::string_view kind;
  Millis lifetime = kForever;                // From each write, unless the writer gives another.
  bool is_lease = false;                     // Its writer renews it, so a store need not keep it through a restart.
  std::optional<std::string_view> raw_path;  // Where it has users' JSON, which must stay as they wrote it.

  Key key(const std::string& app, std::string id = "") const { return {std::string(kind), app, std::move(id)}; }

  std::optional<Record> get(const Store& store, const Key& at) const {
    const Json stored = raw_path ? store.get(at, {*raw_path}) : store.get(at);
    if (stored.is_null()) return std::nullopt;
    return decode<Record>(stored);
  }

  Transaction& put(Transaction& writes, const Key& at, const Record& record, std::optional<Millis> ttl = {}) const {
    if (is_lease) return writes.lease(at, encode(record), ttl.value_or(lifetime));
    return writes.put(at, encode(record), ttl.value_or(lifetime));
  }

  // As a transaction of its own, for a write whose failure a later write mends.
  void save(Store& store, const Key& at, const Record& record) const {
    Transaction writes;
    store.commit(std::move(put(writes, at, record)), nullptr);
  }

  void watch(Store& store, std::function<void(const Key&)> changed) const {
    store.watch(kind, [changed = std::move(changed)](const Key& at, bool /*by_us*/) { changed(at); });
  }
};

// Makes the transaction a conflict if the record changes after what our copy has of it now.
inline Transaction& if_unchanged(const Store& store, const Key& key, Transaction& writes) {
  return writes.expect(key, store.revision(key));
}

// Changes a record, and whatever must change with it. `change` reads our copy, adds its writes and gives its result.
// If another write gets there first, `change` runs again on what is there by then. With no writes, it is done at once.
template <typename Change, typename Done>
void update(Store& store, const Key& key, const Change& change, const Done& done, int tries_left = 200) {
  Transaction writes;
  auto result = change(writes);
  if (!result || writes.writes.empty()) return done(result);
  if_unchanged(store, key, writes);
  store.commit(std::move(writes), [&store, key, change, done, tries_left, result](Outcome outcome) {
    if (outcome == Outcome::conflict && tries_left > 1) return update(store, key, change, done, tries_left - 1);
    done(outcome == Outcome::committed ? result : unavailable());
  });
}

}  // namespace fleet::store
