#pragma once

#include <deque>

#include "wire/matches.h"

namespace fleet::discovery {

// Reports of matches, which are sent on each new socket until Discovery says that it has kept them.
class MatchFeed {
 public:
  static constexpr size_t kMaxBytes = 8 << 20;

  bool add(const wire::MatchReport& report);  // False if the oldest had to make room.
  void start_over() { sent_ = 0; }            // On a new socket.
  void clear() { kept_through(last_number_); }
  void kept_through(int64_t number);

  bool is_empty() const { return reports_.empty(); }
  bool has_unsent() const { return sent_ < reports_.size(); }
  void add_unsent_to(Json& frame, size_t room);  // As many as fit, and at least one.
  std::vector<AllocationId> ended() const;

 private:
  struct Report {
    RawJson text;
    AllocationId ends;
  };

  int64_t first_number() const { return last_number_ - std::ssize(reports_) + 1; }

  std::deque<Report> reports_;
  int64_t last_number_ = 0;
  size_t sent_ = 0;
  size_t bytes_ = 0;
};

}  // namespace fleet::discovery
