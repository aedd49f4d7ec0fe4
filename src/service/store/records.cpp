#include "service/store/records.h"

#include <array>
#include <boost/intrusive/set.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <map>
#include <string>

namespace fleet::store {

struct ByKey {
  using is_transparent = void;

  static std::string_view key_of(std::string_view key) { return key; }
  static std::string_view key_of(const Row::Held& row) { return row->key(); }

  size_t operator()(const auto& one) const { return std::hash<std::string_view>()(key_of(one)); }
  bool operator()(const auto& one, const auto& other) const { return key_of(one) == key_of(other); }
};

struct ExpiresSooner {
  bool operator()(const Row& one, const Row& other) const { return one.expires_at() < other.expires_at(); }
};

namespace {

std::string_view app_in(std::string_view key) {
  key.remove_prefix(key.find('/') + 1);
  return key.substr(0, key.find('/'));
}

}  // namespace

Row::Held Row::make(std::string_view key, std::string_view value, int64_t revision, Time expires_at) {
  auto* block = static_cast<char*>(operator new(sizeof(Row) + key.size() + value.size()));
  key.copy(block + sizeof(Row), key.size());
  value.copy(block + sizeof(Row) + key.size(), value.size());
  Held row(new (block) Row);
  row->revision_ = revision;
  row->expires_at_ = expires_at;
  row->key_size_ = static_cast<uint32_t>(key.size());
  row->value_size_ = static_cast<uint32_t>(value.size());
  return row;
}

void intrusive_ptr_release(Row* row) {
  if (--row->holders_ > 0) return;
  row->~Row();
  operator delete(row);
}

struct Records::Parts {
  using Table = boost::unordered_flat_set<Row::Held, ByKey, ByKey>;

  Table& table_for(std::string_view key) { return tables[ByKey()(key) % tables.size()]; }

  void count(const Row& row, bool added) {
    const size_t bytes = row.key().size() + row.value().size();
    auto own = by_app.find(app_in(row.key()));
    if (own == by_app.end()) own = by_app.emplace(app_in(row.key()), Usage()).first;
    for (Usage* sum : {&total, &own->second}) {
      *sum = added ? Usage{sum->records + 1, sum->bytes + bytes} : Usage{sum->records - 1, sum->bytes - bytes};
    }
  }

  std::array<Table, kParts> tables;
  boost::intrusive::multiset<Row, boost::intrusive::compare<ExpiresSooner>> by_expiry;
  Usage total;
  std::map<std::string, Usage, std::less<>> by_app;
};

Records::Records() : parts_(std::make_unique<Parts>()) {}
Records::Records(Records&&) noexcept = default;
Records& Records::operator=(Records&&) noexcept = default;
Records::~Records() = default;

const Row* Records::find(std::string_view key) const {
  const Parts::Table& table = parts_->table_for(key);
  const auto found = table.find(key);
  return found == table.end() ? nullptr : found->get();
}

const Row* Records::next_to_expire() const { return parts_->by_expiry.empty() ? nullptr : &*parts_->by_expiry.begin(); }

std::vector<Row::Held> Records::all() const {
  std::vector<Row::Held> rows;
  rows.reserve(parts_->total.records);
  for (const Parts::Table& table : parts_->tables) rows.insert(rows.end(), table.begin(), table.end());
  return rows;
}

std::vector<Row::Held> Records::part(size_t number) const {
  const Parts::Table& table = parts_->tables.at(number);
  return {table.begin(), table.end()};
}

Records::Usage Records::usage() const { return parts_->total; }

Records::Usage Records::usage_of(std::string_view app) const {
  const auto found = parts_->by_app.find(app);
  return found == parts_->by_app.end() ? Usage() : found->second;
}

void Records::put(Row::Held row) {
  take(row->key());
  parts_->count(*row, true);
  if (row->expires_at() != kNever) parts_->by_expiry.insert(parts_->by_expiry.end(), *row);
  Parts::Table& table = parts_->table_for(row->key());
  table.insert(std::move(row));
}

Row::Held Records::take(std::string_view key) {
  Parts::Table& table = parts_->table_for(key);
  const auto found = table.find(key);
  if (found == table.end()) return {};
  Row::Held row = *found;
  table.erase(found);
  if (table.size() < table.bucket_count() / 32) table.rehash(0);  // Gives the room back.
  if (row->expires_at() != kNever) parts_->by_expiry.erase(parts_->by_expiry.iterator_to(*row));
  parts_->count(*row, false);
  return row;
}

}  // namespace fleet::store
