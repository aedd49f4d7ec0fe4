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

std::string_view Store::text(const Key& key) const {
  const Row* row = records_.find(key.str());
  return row == nullptr ? "" : row->value();
}

Json Store::get(const Key& key, Json::RawPaths raw) const {
  const std::string_view stored = text(key);
  if (stored.empty()) return {};
  auto value = Json::parse_envelope(stored, raw);
  return value ? std::move(*value) : Json();
}

int64_t Store::revision_of(std::string_view key) const {
  const Row* row = records_.find(key);
  return row == nullptr ? 0 : row->revision();
}

Result<> Store::room_for(const std::string& app, Share share) const {
  const auto is_within = [this](const Records::Usage& used, size_t quarters) {
    return used.records < kMaxRecords / 4 * quarters && used.bytes < max_bytes() / 4 * quarters;
  };
  if (!is_within(records_.usage(), 4)) return Error{"the store is full of keys and tickets", "rate_limited"};
  if (is_out_of_memory()) return Error{"the store is at the limit of its memory", "rate_limited"};
  const Records::Usage own = records_.usage_of(app);
  if (own.records == 0 || is_within(own, static_cast<size_t>(share))) return {};
  return Error{cat("this app has filled its share of the store, with ", own.records, " records of ", own.bytes >> 10,
                   " KiB in all"),
               "rate_limited"};
}

void Store::announce(std::string_view key, bool by_us) const {
  const auto [first, last] = watchers_.equal_range(key.substr(0, key.find('/')));
  for (auto watcher = first; watcher != last; ++watcher) watcher->second(Key::parse(key), by_us);
}

void Store::apply(const Changes& changes, bool by_us) {
  for (const auto& [key, record] : changes) {
    // An instance that was behind may put back what it has before we have noticed that the server was emptied.
    if (record.revision < revision_of(key)) continue;
    records_.put(Row::make(key, record.value, record.revision, record.expires_at));
    last_applied_revision_ = std::max(last_applied_revision_, record.revision);
  }
  await_expiry();
  for (const auto& [key, record] : changes) announce(key, by_us);
}

void Store::finish_loading(Records records) {
  while (unannounced_.compare_more()) {  // The load before this one was cut short.
  }
  unannounced_.begin(std::exchange(records_, std::move(records)));
  await_expiry();
  is_announcing_load_ = true;
  loading_.run([this] { return unannounced_.compare_more() || announce_next(); });
}

bool Store::announce_next() {
  const Row::Held row = unannounced_.take_next();
  if (!row) {
    if (is_announcing_load_) set_available(true);
    return false;
  }
  announce(row->key(), false);
  return true;
}

void Store::await_expiry() {
  const Row* next = records_.next_to_expire();
  if (next != nullptr && next->expires_at() < expiry_.due()) expiry_.at(next->expires_at(), [this] { expire_due(); });
}

void Store::expire_due() {
  constexpr int kMostInATurn = 500;
  for (int count = 0; count < kMostInATurn; ++count) {
    const Row* next = records_.next_to_expire();
    if (next == nullptr || next->expires_at() > now()) break;
    const Row::Held row = records_.take(next->key());
    expired(row->revision());
    announce(row->key(), false);
  }
  await_expiry();
}

void Store::set_available(bool available) {
  is_loading_ = is_announcing_load_ = false;
  const bool has_returned = available && !available_;
  available_ = available;
  if (has_returned) became_available_.emit();
}

}  // namespace fleet::store
