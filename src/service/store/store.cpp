#include "service/store/store.h"

#include <algorithm>

namespace fleet::store {

namespace {

constexpr Millis kErasureLifetime = 600s;

}  // namespace

Key Key::parse(std::string_view text) {
  const auto take = [&] {
    const std::string_view part = text.substr(0, text.find('/'));
    text.remove_prefix(std::min(part.size() + 1, text.size()));
    return std::string(part);
  };
  return {take(), take(), std::string(text)};
}

Transaction& Transaction::expect(const Key& key, int64_t revision) {
  expected.emplace_back(key.str(), revision);
  return *this;
}

Transaction& Transaction::put(const Key& key, const Json& value, Millis ttl) {
  writes.push_back({key.str(), value.dump(), ttl});
  return *this;
}

Transaction& Transaction::erase(const Key& key) {
  writes.push_back({key.str(), "", kErasureLifetime});
  return *this;
}

bool Store::has(const Key& key) const {
  const auto found = records_.find(key.str());
  return found != records_.end() && !found->second.value.empty();
}

Json Store::get(const Key& key, Json::RawPaths raw) const {
  const auto found = records_.find(key.str());
  if (found == records_.end() || found->second.value.empty()) return {};
  auto value = Json::parse(found->second.value, Json::kMaxEnvelopeDepth, raw);
  return value ? std::move(*value) : Json();
}

int64_t Store::revision_of(const std::string& key) const {
  const auto found = records_.find(key);
  return found == records_.end() ? 0 : found->second.revision;
}

void Store::forget(const std::string& key) {
  const auto found = records_.find(key);
  if (found == records_.end()) return;
  by_expiry_.erase({found->second.expires_at, found->first});
  records_.erase(found);
}

void Store::announce(const std::string& key, bool by_us) const {
  const auto [first, last] = watchers_.equal_range(std::string_view(key).substr(0, key.find('/')));
  for (auto watcher = first; watcher != last; ++watcher) watcher->second(Key::parse(key), by_us);
}

void Store::apply(Changes changes, bool by_us) {
  for (auto& [key, record] : changes) {
    forget(key);
    record.value.shrink_to_fit();
    const auto& [kept_key, kept] = *records_.emplace(key, std::move(record)).first;
    if (kept.expires_at != kNever) by_expiry_.emplace(kept.expires_at, kept_key);
  }
  if (!by_expiry_.empty() && by_expiry_.begin()->first < expiry_.due()) {
    expiry_.at(by_expiry_.begin()->first, [this] { expire_due(); });
  }
  for (const auto& [key, record] : changes) announce(key, by_us);
}

void Store::replace_all(Records records) {
  std::vector<std::string> gone;
  for (const auto& [key, record] : records_) {
    if (!records.contains(key)) gone.push_back(key);
  }
  std::ranges::sort(gone);
  for (const std::string& key : gone) forget(key);

  Changes changes;
  for (auto& [key, record] : records) {
    if (record.revision != revision_of(key)) changes.emplace_back(key, std::move(record));
  }
  std::ranges::sort(changes, {}, [](const auto& change) { return std::tie(change.second.revision, change.first); });
  apply(std::move(changes), false);
  for (const std::string& key : gone) announce(key, false);
}

void Store::expire_due() {
  while (!by_expiry_.empty() && by_expiry_.begin()->first <= now()) {
    const std::string key(by_expiry_.begin()->second);
    expired(records_.at(key));
    forget(key);
    announce(key, false);
  }
  if (!by_expiry_.empty()) expiry_.at(by_expiry_.begin()->first, [this] { expire_due(); });
}

void Store::set_available(bool available) {
  if (std::exchange(available_, available) || !available) return;
  for (const Task& task : on_available_) task();
}

}  // namespace fleet::store
