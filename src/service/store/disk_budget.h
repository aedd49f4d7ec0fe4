#pragma once

#include <algorithm>
#include <cstddef>

namespace fleet::store {

// How a SQLite store divides the space that it has: its own files, and what is free beside them. A disk that is full to
// the last byte cannot even record a deletion, so the store keeps clear of that.
struct DiskBudget {
  static constexpr size_t kLeastLogBytes = 256 << 10;
  static constexpr size_t kMostLogBytes = 32 << 20;

  constexpr explicit DiskBudget(size_t space)
      : log_bytes(std::clamp(space / 16, kLeastLogBytes, kMostLogBytes)),
        file_bytes(space - std::min(space / 2, 3 * log_bytes)) {}

  size_t
      log_bytes;  // The write-ahead log is emptied at this size, and one transaction may take it to three times that.
  size_t file_bytes;

  constexpr size_t transaction_bytes() const { return log_bytes / 2; }
  constexpr size_t record_bytes() const { return file_bytes / 2; }  // Rows may leave their pages half empty.
};

}  // namespace fleet::store
