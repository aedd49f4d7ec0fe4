#include "agent/handover.h"

#include <fcntl.h>
#include <unistd.h>

namespace fleet::agent {

void Handover::note_use(bool in_use) {
  if (in_use_ == in_use) return;
  if (in_use) folder.idle().lower();
  const bool is_noted = in_use || folder.idle().raise();
  in_use_ = is_noted ? std::optional(in_use) : std::nullopt;
}

void Handover::note_match(const AllocationId& match) {
  if (match == match_) return;
  match_ = match;
  folder.write_last_match(match.str());
}

std::string Handover::read() {
  const auto bytes = io::read_file(folder.reports(), 2 * discovery::MatchFeed::kMaxBytes);
  return bytes ? *bytes : "";
}

bool Handover::append(std::string_view bytes) {
  const int how = O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC;
  const io::Fd file(open(folder.reports().c_str(), how, S_IRUSR | S_IWUSR));
  return file && io::write_all(file.get(), bytes);
}

bool Handover::replace(std::string_view bytes) {
  if (!bytes.empty()) return static_cast<bool>(io::replace_file(folder.reports(), bytes));
  unlink(folder.reports().c_str());
  return true;
}

}  // namespace fleet::agent
