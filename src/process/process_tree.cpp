#include "process/process_tree.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <csignal>
#include <filesystem>

#include "base/text.h"
#include "io/fd.h"
#include "io/process.h"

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

struct Descendant {
  pid_t parent;
  pid_t group;
};

std::optional<Descendant> kin_of(int64_t pid) {
  const auto stat = io::read_file(cat("/proc/", pid, "/stat"));
  if (!stat) return std::nullopt;
  // "pid (name) state parent group ...", where the name may hold anything.
  const auto fields = split(std::string_view(*stat).substr(stat->rfind(')') + 1), ' ');
  if (fields.size() < 4) return std::nullopt;
  const auto field = [&](size_t index) { return static_cast<pid_t>(parse_integer(fields[index]).value_or(0)); };
  return Descendant{field(2), field(3)};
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
    const auto kin = pid ? kin_of(*pid) : std::nullopt;
    if (pid && kin) by_parent.emplace(kin->parent, Member{static_cast<pid_t>(*pid), kin->group, kin->parent});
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
  for (auto kin = kin_of(getpid()); kin && kin->parent != 0; kin = kin_of(kin->parent)) found.push_back(kin->parent);
  return found;
}

void ProcessTree::signal_all(pid_t group, int signal, pid_t spared) const {
  const auto members = descendants();
  const bool by_group = !members || spared == 0;
  // Without /proc, only PID 1 has a way to reach them all.
  if (by_group) kill(!members && getpid() == 1 ? -1 : -group, signal);
  for (const Member& member : members.value_or(std::vector<Member>())) {
    if (by_group ? member.group != group : member.pid != spared) kill(member.pid, signal);
  }
}

bool ProcessTree::any_left(pid_t group) const {
  if (!has_children()) return false;
  if (const auto members = descendants()) return !members->empty();
  return getpid() == 1 || kill(-group, 0) == 0;
}

}  // namespace fleet::process
