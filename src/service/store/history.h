#pragma once

#include <functional>
#include <vector>

#include "base/result.h"
#include "base/time.h"

// What a store keeps beside its records: entries that never change, in one order, of which no instance holds a copy.
// Entries about one subject make up its group, and one with no subject is a group by itself. Both are found by tags.
namespace fleet::store {

// An entry's place in the order: the microsecond at which it was stored, or the next that was free.
using Seq = int64_t;
inline constexpr Seq kLastSeq = 9'999'999'999'999'999;

constexpr Seq seq_at(Time time) { return epoch_ms(time) * 1000; }

inline constexpr std::string_view kEventTag = "event";
inline constexpr size_t kMaxParts = 256;  // Of a group. An entry that has tags is taken even past this.

struct Entry {
  std::string app;
  std::string text;
  bool is_event = true;  // It has kEventTag.
  std::string subject;   // A tag of the entry's own, if it belongs to a group.
  // It is left out if the group has this part already, or has `unless`. So it may be written any number of times.
  std::string part;
  std::string unless;
  // These two are of the group, and so lead to its first entry.
  std::vector<std::string> tags;
  std::string untag;
};

struct Scan {
  std::string app;
  std::string tag;
  Seq after = 0;
  Seq before = kLastSeq;
  size_t limit = 100;
  bool of_groups = false;  // For a group's tag: whole ones, newest first. Otherwise single entries, oldest first.
  size_t enough_bytes = 2 << 20;  // It stops early once it has found as much.
};

struct ScanRow {
  Seq seq = 0;
  std::vector<std::string> texts;  // Oldest first.
};

struct ScanResult {
  std::vector<ScanRow> found;
  bool has_more = false;
  Seq floor = 0;  // Up to here the app's events may have gone.
  Seq head = 0;   // Every later entry comes after this.
};

using Scanned = std::function<void(const Result<ScanResult>&)>;

// Entries go once they are too old. Past the size, the app that has the most loses its oldest, so that each keeps an
// equal share however much another writes.
struct Retention {
  Millis age = 7 * 24h;
  size_t bytes = size_t{1} << 30;  // With 0, there is no history.
};

}  // namespace fleet::store
