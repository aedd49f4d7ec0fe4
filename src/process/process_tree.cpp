#include "process/process_tree.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <algorithm>
#include <csignal>
#include <filesystem>

#include "base/text.h"
#include "io/process.h"
#include "process/process_stat.h"

namespace fleet::process {

namespace {

bool has_children() {
  siginfo_t ignored{};
  return waitid(P_ALL, 0, &ignored, WEXITED | WNOHANG | WNOWAIT) == 0;
}

ExitStatus describe(int status) {
  if (WIFSIGNALED(status)) return {128 + WTERMSIG(status), io::signal_name(WTERMSIG(status))};
  return {WEXITSTATUS(status), ""};
}

}  // namespace

ProcessTree::ProcessTree(io::Loop& loop) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  loop.on_signals({SIGCHLD}, [this](int) { reap(); });
  reap();
  if (!has_children()) return;
  for (const Member& member : descendants().value_or(std::vector<Member>())) inherited_.insert(member.pid);
}

void ProcessTree::reap() {
  int status = 0;
  for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
    inherited_.erase(child);
    if (const auto expected = expected_.extract(child)) expected.mapped()(describe(status));
  }
  if (after_reaping_) after_reaping_();
}

std::optional<std::vector<ProcessTree::Member>> ProcessTree::descendants() const {
  std::error_code error;
  if (std::filesystem::read_symlink("/proc/self", error) != cat(getpid())) return std::nullopt;

  std::multimap<pid_t, Member> by_parent;
  for (std::filesystem::directory_iterator entry("/proc", error), end; !error && entry != end; entry.increment(error)) {
    const auto pid = parse_integer(entry->path().filename().native());
    const auto stat = pid ? read_stat(*pid) : std::nullopt;
    if (pid && stat) by_parent.emplace(stat->parent, Member{static_cast<pid_t>(*pid), stat->group, stat->parent});
  }

  std::vector<Member> found{{getpid(), 0}};
  for (size_t next = 0; next < found.size(); ++next) {
    while (const auto child = by_parent.extract(found[next].pid)) {
      if (!inherited_.contains(child.mapped().pid)) found.push_back(child.mapped());
    }
  }
  found.erase(found.begin());
  return found;
}

std::vector<pid_t> ProcessTree::starters() const {
  std::vector<pid_t> found(inherited_.begin(), inherited_.end());
  for (auto stat = read_stat(getpid()); stat && stat->parent != 0; stat = read_stat(stat->parent)) {
    found.push_back(stat->parent);
  }
  return found;
}

std::vector<pid_t> ProcessTree::orphans() const {
  std::vector<pid_t> found;
  for (const int64_t number : read_numbers_of_thread(getpid(), getpid(), "children")) {
    const auto child = static_cast<pid_t>(number);
    if (!expected_.contains(child) && !inherited_.contains(child)) found.push_back(child);
  }
  return found;
}

void ProcessTree::signal_all(pid_t group, int signal, const std::vector<pid_t>& spared) const {
  const auto members = descendants();
  const bool by_group = !members || spared.empty();
  // Without /proc, only PID 1 has a way to reach them all.
  if (by_group) kill(!members && getpid() == 1 ? -1 : -group, signal);
  for (const Member& member : members.value_or(std::vector<Member>())) {
    if (by_group ? member.group != group : std::ranges::count(spared, member.pid) == 0) kill(member.pid, signal);
  }
}

bool ProcessTree::any_left(pid_t group) const {
  if (!has_children()) return false;
  if (const auto members = descendants()) return !members->empty();
  return getpid() == 1 || kill(-group, 0) == 0;
}

}  // namespace fleet::process
