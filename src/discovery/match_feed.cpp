#include "discovery/match_feed.h"

namespace fleet::discovery {

bool MatchFeed::add(const wire::MatchReport& report) {
  const bool is_an_end = report.outcome != wire::MatchOutcome::running;
  bytes_ +=
      reports_.emplace_back(Report{{to_json(report).dump()}, is_an_end ? report.id : AllocationId()}).text.text.size();
  ++last_number_;
  const size_t count = reports_.size();
  while (reports_.size() > wire::kMaxUnkeptReports || bytes_ > kMaxBytes) kept_through(first_number());
  return reports_.size() == count;
}

void MatchFeed::kept_through(int64_t number) {
  for (; !reports_.empty() && first_number() <= number; reports_.pop_front()) {
    bytes_ -= reports_.front().text.text.size();
    if (sent_ > 0) --sent_;
  }
}

void MatchFeed::add_unsent_to(Json& frame, size_t room) {
  Json batch = Json::array();
  for (size_t bytes = 0; has_unsent() && (bytes == 0 || bytes + reports_[sent_].text.text.size() < room); ++sent_) {
    bytes += reports_[sent_].text.text.size() + 1;
    batch.push(reports_[sent_].text);
  }
  frame.add("matches", std::move(batch)).add("matches_through", first_number() + static_cast<int64_t>(sent_) - 1);
}

std::vector<AllocationId> MatchFeed::ended() const {
  std::vector<AllocationId> ids;
  for (const Report& report : reports_) {
    if (!report.ends.empty()) ids.push_back(report.ends);
  }
  return ids;
}

}  // namespace fleet::discovery
