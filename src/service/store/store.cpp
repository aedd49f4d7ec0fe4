#include "service/store/store.h"

#include <algorithm>

#include "base/text.h"

namespace fleet::store {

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

Transaction& Transaction::lease(const Key& key, const Json& value, Millis ttl) {
  put(key, value, ttl).writes.back().outlives_writer = false;
  return *this;
}

Transaction& Transaction::erase(const Key& key, Millis remembered_for) {
  writes.push_back({key.str(), "", remembered_for});
  return *this;
}

Transaction& Transaction::append(Entry entry) {
  entries.push_back(std::move(entry));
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

Result<> Store::room_for(const std::string& app, Share share) const {
  const auto is_within = [this](const Usage& used, size_t quarters) {
    return used.records < kMaxRecords / 4 * quarters && used.bytes < max_bytes() / 4 * quarters;
  };
  if (!is_within(total_, 4)) return Error{"the store is full of keys and tickets", "rate_limited"};
  const auto own = by_app_.find(app);
  if (own == by_app_.end() || is_within(own->second, static_cast<size_t>(share))) return {};
  return Error{cat("this app has filled its share of the store, with ", own->second.records, " records of ",
                   own->second.bytes >> 10, " KiB in all"),
               "rate_limited"};
}

void Store::count(const std::string& key, const Record& record, bool added) {
  const std::string_view after_kind = std::string_view(key).substr(key.find('/') + 1);
  const size_t bytes = key.size() + record.value.size();
  for (Usage* usage : {&total_, &by_app_[std::string(after_kind.substr(0, after_kind.find('/')))]}) {
    *usage = added ? Usage{usage->records + 1, usage->bytes + bytes} : Usage{usage->records - 1, usage->bytes - bytes};
  }
}

void Store::forget(const std::string& key) {
  const auto found = records_.find(key);
  if (found == records_.end()) return;
  by_expiry_.erase({found->second.expires_at, found->first});
  count(found->first, found->second, false);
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
    count(kept_key, kept, true);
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

void Store::announce_event(const std::string& app) const {
  for (const auto& handler : on_event_) handler(app);
}

void Store::set_available(bool available) {
  if (std::exchange(available_, available) || !available) return;
  for (const Task& task : on_available_) task();
}

}  // namespace fleet::store
