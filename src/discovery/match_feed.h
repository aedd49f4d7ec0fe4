#pragma once

#include <deque>

#include "wire/matches.h"

namespace fleet::discovery {

// Where reports outlast their agent.
class ReportFile {
 public:
  virtual ~ReportFile() = default;

  virtual std::string read() = 0;
  virtual bool append(std::string_view bytes) = 0;
  virtual bool replace(std::string_view bytes) = 0;  // With no bytes, the file is removed.
};

std::string to_record(const wire::MatchReport& report);  // As a ReportFile holds it.

// Reports of matches, which are sent on each new socket until Discovery says that it has kept them.
class MatchFeed {
 public:
  static constexpr size_t kMaxBytes = 8 << 20;

  // It begins with what an earlier agent has left in the file, if there is one.
  explicit MatchFeed(ReportFile* file);

  bool add(const wire::MatchReport& report);  // False if the oldest had to make room.

  void start_over() { sent_ = 0; }  // On a new socket.
  void clear() { kept_through(last_number_); }
  void kept_through(int64_t number);

  void mend_file();  // If a write to it has failed.
  bool is_in_file() const { return file_ != nullptr && !file_lacks_some_; }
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

  bool queue(const wire::MatchReport& report);
  void drop_oldest();
  void rewrite_file();
  int64_t first_number() const { return last_number_ - std::ssize(reports_) + 1; }

  ReportFile* const file_;
  bool file_lacks_some_ = false;
  std::deque<Report> reports_;
  int64_t last_number_ = 0;
  size_t sent_ = 0;
  size_t bytes_ = 0;
};

}  // namespace fleet::discovery
