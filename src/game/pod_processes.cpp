#include "game/pod_processes.h"

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <span>

#include "base/text.h"
#include "io/fd.h"

namespace fleet::game {

namespace {

std::string mounts_of(std::string_view process) {
  constexpr size_t kMaxBytes = 1 << 20;
  auto mounts = io::read_file(cat("/proc/", process, "/mountinfo"), kMaxBytes);
  return mounts ? std::move(*mounts) : "";
}

}  // namespace

PodProcesses::PodProcesses(std::string_view own_container, const std::vector<std::string>& containers) {
  const std::string mounts = mounts_of("self");
  const size_t end = mounts.find(cat("/containers/", own_container, "/"));
  if (end == std::string::npos) return;
  const size_t begin = mounts.rfind(' ', end);
  for (const std::string& name : containers) {
    folders_.push_back(cat(mounts.substr(begin, end - begin), "/containers/", name, "/"));
  }
}

std::vector<pid_t> PodProcesses::find(size_t first_containers) const {
  std::vector<pid_t> found;
  if (!can_see()) return found;
  std::error_code error;
  for (std::filesystem::directory_iterator one("/proc", error), end; !error && one != end; one.increment(error)) {
    const auto pid = parse_integer(one->path().filename().string());
    if (!pid) continue;
    const std::string mounts = mounts_of(cat(*pid));
    const auto is_mounted = [&](const std::string& folder) { return mounts.find(folder) != std::string::npos; };
    if (std::ranges::any_of(std::span(folders_).first(first_containers), is_mounted)) {
      found.push_back(static_cast<pid_t>(*pid));
    }
  }
  return found;
}

std::optional<bool> PodProcesses::game_runs() {
  if (games_ && (kill(*games_, 0) == 0 || errno != ESRCH)) return true;
  const std::vector<pid_t> found = find(1);
  if (found.empty()) return games_ ? std::optional(false) : std::nullopt;
  games_ = found.front();
  return true;
}

bool PodProcesses::kill_all() const {
  bool may = true;
  for (const pid_t pid : find(folders_.size())) may = (kill(pid, SIGKILL) == 0 || errno == ESRCH) && may;
  return may;
}

}  // namespace fleet::game
