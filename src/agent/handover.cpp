#include "agent/handover.h"
#include "io/loop.h"

#include <fcntl.h>
#include <unistd.h>

namespace fleet::agent {

using process::LaunchFolder;

namespace {

bool replace_or_remove(const std::string& path, std::string_view bytes) {
  if (!bytes.empty()) return static_cast<bool>(LaunchFolder::replace_file(path, bytes));
  LaunchFolder::remove_file(path);
  return true;
}

}  // namespace

void Handover::note_use(bool in_use) {
  if (in_use_ == in_use) return;
  if (in_use) folder.idle().lower();
  const bool is_noted = in_use || folder.idle().raise();
  in_use_ = is_noted ? std::optional(in_use) : std::nullopt;
}

void Handover::note_match(const AllocationId& match) {
  if (match != match_ && folder.write_last_match(match.str())) match_ = match;
}

// As the reports that a finisher would send, if this agent got no further.
void Handover::note_results(const std::vector<wire::MatchReport>& of_running_matches) {
  std::string results;
  std::string bytes;
  for (wire::MatchReport report : of_running_matches) {
    results += cat(report.id, report.result.text);
    report.outcome = wire::MatchOutcome::lost;
    report.ended_at = io::now();
    bytes += discovery::to_record(report);
  }
  if (results != results_ && replace_or_remove(folder.results(), bytes)) results_ = std::move(results);
}

Time Handover::last_written_at() const {
  using Flag = LaunchFolder::Flag;
  return std::max(Flag(folder.reports()).touched_at(), Flag(folder.results()).touched_at()).value_or(io::now());
}

std::string Handover::read() {
  std::string all;
  for (const std::string& path : {folder.reports(), folder.results()}) {
    if (const auto bytes = LaunchFolder::read_file(path, 2 * discovery::MatchFeed::kMaxBytes)) all += *bytes;
  }
  return all;
}

bool Handover::append(std::string_view bytes) {
  const auto identity = io::FileIdentity::own();
  const int how = O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC;
  const io::Fd file(open(folder.reports().c_str(), how, S_IRUSR | S_IWUSR));
  return file && io::write_all(file.get(), bytes);
}

bool Handover::replace(std::string_view bytes) {
  if (!replace_or_remove(folder.reports(), bytes)) return false;
  if (results_.empty()) {
    LaunchFolder::remove_file(folder.results());  // An earlier agent's, which are among the reports by now.
  }
  return true;
}

}  // namespace fleet::agent
