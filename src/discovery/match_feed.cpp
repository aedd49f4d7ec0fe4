#include "discovery/match_feed.h"

#include "wire/reports.h"

namespace fleet::discovery {

namespace {

// The file is a JSON text sequence (RFC 7464), since a game's result may have line breaks. A report that was written
// in part spoils only itself.
constexpr std::string_view kRecordSeparator = "\x1e";

Result<wire::MatchReport> parse_report(std::string_view text) {
  const auto frame = wire::parse_frame(cat(R"({"type": "match_reports", "matches": [)", text, "]}"));
  if (!frame || (*frame)["matches"].items().size() != 1) return Error{"it is not one report"};
  return read_json((*frame)["matches"].items().front(), wire::read_match_report);
}

}  // namespace

std::string to_record(const wire::MatchReport& report) { return cat(kRecordSeparator, to_json(report).dump()); }

MatchFeed::MatchFeed(ReportFile* file) : file_(file) {
  const std::string earlier = file_ != nullptr ? file_->read() : "";
  if (earlier.empty()) return;

  for (const std::string_view text : split(earlier, kRecordSeparator.front())) {
    if (const auto report = parse_report(text)) queue(*report);
  }
  if (is_empty()) rewrite_file();
}

bool MatchFeed::queue(const wire::MatchReport& report) {
  const bool is_an_end = report.outcome != wire::MatchOutcome::running;
  reports_.push_back({{to_json(report).dump()}, is_an_end ? report.id : AllocationId()});
  bytes_ += reports_.back().text.text.size();
  ++last_number_;

  const size_t count = reports_.size();
  while (reports_.size() > wire::kMaxUnkeptReports || bytes_ > kMaxBytes) drop_oldest();
  return reports_.size() == count;
}

bool MatchFeed::add(const wire::MatchReport& report) {
  const bool had_room = queue(report);
  const bool was_written = had_room && is_in_file() && file_->append(cat(kRecordSeparator, reports_.back().text.text));
  file_lacks_some_ = !was_written;
  return had_room;
}

void MatchFeed::mend_file() {
  if (file_ != nullptr && file_lacks_some_) rewrite_file();
}

void MatchFeed::drop_oldest() {
  bytes_ -= reports_.front().text.text.size();
  if (sent_ > 0) --sent_;
  reports_.pop_front();
}

void MatchFeed::kept_through(int64_t number) {
  const size_t count = reports_.size();
  while (!reports_.empty() && first_number() <= number) drop_oldest();
  if (file_ != nullptr && reports_.size() != count) rewrite_file();
}

// If this fails, the file has some twice, and Discovery keeps each once.
void MatchFeed::rewrite_file() {
  std::string bytes;
  for (const Report& report : reports_) bytes += cat(kRecordSeparator, report.text.text);
  if (file_->replace(bytes)) file_lacks_some_ = false;
}

}  // namespace fleet::discovery
