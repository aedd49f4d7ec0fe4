#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <utility>

namespace fleet {

// Text that names one kind of thing, and cannot be passed for another kind.
template <typename Tag>
class Id {
 public:
  Id() = default;
  explicit Id(std::string text) : text_(std::move(text)) {}

  const std::string& str() const { return text_; }
  bool empty() const { return text_.empty(); }
  auto operator<=>(const Id&) const = default;

 private:
  std::string text_;
};

using AllocationId = Id<struct AllocationTag>;  // A session or a backfill.
using ReservationId = Id<struct ReservationTag>;
using ServerId = Id<struct ServerTag>;
using TicketId = Id<struct TicketTag>;

inline constexpr size_t kMaxIdLength = 100;

// Numbers for ids and jitter.
class Random {
 public:
  using Source = uint64_t (*)();

  // SplitMix64, so that a test can be repeated. Whoever sees one of its ids can work out all the others.
  explicit Random(uint64_t seed) : state_(seed) {}
  // For ids that admit whoever knows them.
  static Random from(Source source);

  uint64_t next();
  int64_t between(int64_t low, int64_t high);  // Both ends included.
  bool one_in(int64_t count) { return between(1, count) == 1; }
  std::string uuid();

 private:
  uint64_t state_;
  Source source_ = nullptr;
};

}  // namespace fleet
