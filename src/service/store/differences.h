#pragma once

#include "service/store/records.h"

namespace fleet::store {

// What differs between a copy of the records and the one that it replaced. It is found a little at a time, and the copy
// may change meanwhile.
class Differences {
 public:
  explicit Differences(const Records& current) : current_(current) {}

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

  static bool is_later(const Found& one, const Found& other);
  void add(int64_t order, Row::Held row);

  const Records& current_;
  Records replaced_;
  size_t next_part_ = Records::kParts;
  std::vector<Found> found_;  // A heap, since sorting them would take one long turn.
};

}  // namespace fleet::store
