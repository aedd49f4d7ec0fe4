#include "evidence/core_search.h"

#include <fcntl.h>
#include <unistd.h>
#include <algorithm>

#include "base/text.h"
#include "evidence/core_file.h"
#include "io/process.h"

namespace fleet::evidence {

namespace {

std::string read_or_nothing(const std::string& path) {
  const auto text = io::read_file(path);
  return text ? *text : "";
}

std::optional<int64_t> innermost_session_of(pid_t process) {
  const std::string status = read_or_nothing(cat("/proc/", process, "/status"));
  const std::string_view sessions = text_between(status, "\nNSsid:", "\n");
  return parse_integer(sessions.substr(sessions.rfind('\t') + 1));
}

std::optional<CoreHeader> header_of(const io::Folder& folder, const std::string& name) {
  const io::Fd file(openat(folder.fd(), name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  std::string start(CoreHeader::kBytesToRead, '\0');
  start.resize(std::max<ssize_t>(read(file.get(), start.data(), start.size()), 0));
  return read_core_header(start);
}

}  // namespace

// It is made just after the game has started.
CoreSearch::CoreSearch()
    : pattern_(trim(read_or_nothing("/proc/sys/kernel/core_pattern"))), began_at_(io::wall_clock() - 1s) {}

void CoreSearch::saw(const std::vector<pid_t>& processes) {
  if (is_for_a_program()) return;
  for (const pid_t process : processes) {
    const auto session = innermost_session_of(process);
    if (session && sessions_.size() < kMostSessions) sessions_.insert(*session);
    auto folder = io::Folder::open(cat("/proc/", process, pattern_.starts_with('/') ? "/root" : "/cwd"));
    const auto itself = folder ? folder->find("") : folder.error();
    if (!itself || !*itself || folders_.size() == kMostFolders) continue;
    folders_.try_emplace(artifacts::Inode::of((*itself)->facts), std::make_shared<io::Folder>(std::move(*folder)));
  }
}

std::vector<CoreSearch::Core> CoreSearch::find() const {
  std::vector<Core> cores;
  const auto consider = [&](const io::Folder& folder, const io::Entry& file, const std::string&) -> Result<> {
    if (file.modified_at() < began_at_ || cores.size() == kMostCores) return {};
    const auto header = header_of(folder, file.name);
    if (!header || !sessions_.contains(header->session)) return {};
    auto held = folder.child(".");
    if (held) cores.push_back(Core{std::move(*held), file, file.facts.stx_size < header->whole_size});
    return {};
  };
  const std::string glob = glob_of_core_pattern(pattern_);
  const artifacts::Search search{.patterns = {glob, glob + ".[0-9]*"},  // With kernel.core_uses_pid.
                                 .found = consider,
                                 .may_pass_over = [](const std::string&, const Error&) { return true; }};
  for (const auto& [inode, folder] : folders_) std::ignore = artifacts::find_files(*folder, search);
  return cores;
}

std::string CoreSearch::why_none() const {
  if (is_for_a_program()) {
    return "this machine's kernel.core_pattern hands cores to a program: look there, as with coredumpctl";
  }
  return cat("none was found at \"", pattern_.substr(0, kMaxIdLength),
             "\". It takes a signal such as SIGSEGV, a folder that the game may write to and has not just entered, and "
             "a hard limit above 0");
}

}  // namespace fleet::evidence
