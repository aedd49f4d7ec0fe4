#pragma once

#include <sqlite3.h>
#include <memory>
#include <optional>
#include <span>
#include <string>

namespace fleet::store {

// A prepared statement. Text that is bound must last until its rows have been read.
class Statement {
 public:
  Statement() = default;
  Statement(sqlite3* database, const char* sql) {
    sqlite3_stmt* prepared = nullptr;
    sqlite3_prepare_v2(database, sql, -1, &prepared, nullptr);
    statement_.reset(prepared);
  }

  explicit operator bool() const { return statement_ != nullptr; }

  template <typename... Values>
  const Statement& with(const Values&... values) const {
    int place = 0;
    (bind(++place, values), ...);
    return *this;
  }

  // Calls `row` for each, until that answers false. False after an error.
  template <typename Row>
  bool each(const Row& row) const {
    while (sqlite3_step(statement_.get()) == SQLITE_ROW && row(*this)) continue;
    return statement_ && sqlite3_reset(statement_.get()) == SQLITE_OK;
  }
  // Calls `row` for the first, if there is one.
  template <typename Row>
  bool first(const Row& row) const {
    if (sqlite3_step(statement_.get()) == SQLITE_ROW) row(*this);
    return statement_ && sqlite3_reset(statement_.get()) == SQLITE_OK;
  }
  bool run() const {
    return first([](const Statement&) {});
  }
  std::optional<int64_t> first_number() const {
    std::optional<int64_t> found;
    first([&](const Statement& row) { found = row.number(0); });
    return found;
  }

  bool is_null(int column) const { return sqlite3_column_type(statement_.get(), column) == SQLITE_NULL; }
  int64_t number(int column) const { return sqlite3_column_int64(statement_.get(), column); }
  std::string_view text(int column) const {
    const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
    return {bytes, static_cast<size_t>(sqlite3_column_bytes(statement_.get(), column))};
  }

 private:
  void bind(int place, int64_t number) const { sqlite3_bind_int64(statement_.get(), place, number); }
  void bind(int place, const std::optional<int64_t>& number) const {
    number ? bind(place, *number) : static_cast<void>(sqlite3_bind_null(statement_.get(), place));
  }
  void bind(int place, std::span<const std::byte> bytes) const {
    bytes.empty() ? sqlite3_bind_zeroblob(statement_.get(), place, 0)
                  : sqlite3_bind_blob64(statement_.get(), place, bytes.data(), bytes.size(), nullptr);
  }
  void bind(int place, std::string_view text) const {
    sqlite3_bind_text64(statement_.get(), place, text.empty() ? "" : text.data(), text.size(), nullptr, SQLITE_UTF8);
  }

  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_{nullptr, sqlite3_finalize};
};

}  // namespace fleet::store
