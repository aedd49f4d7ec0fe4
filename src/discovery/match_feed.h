#pragma once

#include <deque>

#include "wire/matches.h"

namespace fleet::discovery {

// Reports of matches, which are sent on each new socket until Discovery says that it has kept them.
class MatchFeed {
 public:
  static constexpr size_t kMaxBytes = 8 << 20;

  // False if the oldest had to make room.
  bool add(const wire::MatchReport& report) {
    const bool is_an_end = report.outcome != wire::MatchOutcome::running;
    reports_.push_back({{to_json(report).dump()}, is_an_end ? report.id : AllocationId()});
    bytes_ += reports_.back().text.text.size();
    ++last_number_;
    const size_t count = reports_.size();
    while (reports_.size() > wire::kMaxUnkeptReports || bytes_ > kMaxBytes) kept_through(first_number());
    return reports_.size() == count;
  }

  void start_over() { sent_ = 0; }  // On a new socket.
  void clear() { kept_through(last_number_); }

  void kept_through(int64_t number) {
    for (; !reports_.empty() && first_number() <= number; reports_.pop_front()) {
      bytes_ -= reports_.front().text.text.size();
      if (sent_ > 0) --sent_;
    }
  }

  bool is_empty() const { return reports_.empty(); }
  bool has_unsent() const { return sent_ < reports_.size(); }

  // As many as fit, and at least one.
  void add_unsent_to(Json& frame, size_t room) {
    Json batch = Json::array();
    for (size_t bytes = 0; has_unsent() && (bytes == 0 || bytes + reports_[sent_].text.text.size() < room); ++sent_) {
      bytes += reports_[sent_].text.text.size() + 1;
      batch.push(reports_[sent_].text);
    }
    frame.add("matches", std::move(batch)).add("matches_through", first_number() + static_cast<int64_t>(sent_) - 1);
  }

  std::vector<AllocationId> ended() const {
    std::vector<AllocationId> ids;
    for (const Report& report : reports_) {
      if (!report.ends.empty()) ids.push_back(report.ends);
    }
    return ids;
  }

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
