#pragma once

#include "service/store/records.h"

namespace fleet::store {

// What differs between a copy of the records and the one that it replaced. It is found a little at a time, and the copy
// may change meanwhile.
class RecordDiff {
 public:
  explicit RecordDiff(const Records& current) : current_(current) {}

  // Call it as `replaced` ceases to be current, and only once compare_more() has answered false.
  void begin(Records replaced);
  bool compare_more();  // Answers false if nothing was left to compare.
  // What has changed in the order in which it did, then what has gone, and then null.
  Row::Held take_next();

 private:
  struct Found {
    int64_t order;
    Row::Held row;
  };

  using Run = std::vector<Found>;  // What one part had, with the next to be taken last.

  static bool is_later(const Found& one, const Found& other);
  static bool begins_later(const Run& one, const Run& other) { return is_later(one.back(), other.back()); }
  void add(Run run);

  const Records& current_;
  Records replaced_;
  size_t next_part_ = Records::kParts;
  std::vector<Run> runs_;  // A heap. To sort them all at once would take one long turn.
};

}  // namespace fleet::store
