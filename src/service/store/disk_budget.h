#pragma once

#include <algorithm>
#include <cstddef>

namespace fleet::store {

// How a SQLite store divides the space that it has: its own files, and what is free beside them. A disk that is full to
// the last byte cannot even record a deletion, so the store keeps clear of that.
struct DiskBudget {
  static constexpr size_t kLeastLogBytes = 64 << 10;
  static constexpr size_t kMostLogBytes = 32 << 20;

  // The file never shrinks, so the log has only `beside_file` of the space, however few rows are left.
  constexpr DiskBudget(size_t space, size_t beside_file)
      : log_bytes(log_within(std::min(space / 16, beside_file / 3))),
        file_bytes(space - std::min(space / 2, 3 * log_within(space / 16))) {}

  static constexpr size_t log_within(size_t bytes) { return std::clamp(bytes, kLeastLogBytes, kMostLogBytes); }

  // The write-ahead log is emptied at this size, and one transaction may take it to three times that.
  size_t log_bytes;
  size_t file_bytes;

  constexpr size_t transaction_bytes() const { return log_bytes / 2; }
  // Rows may leave their pages half empty.
  constexpr size_t history_bytes() const { return file_bytes / 12; }
  constexpr size_t record_bytes() const { return (file_bytes / 2) - history_bytes(); }
};

}  // namespace fleet::store
