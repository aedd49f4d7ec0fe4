#include "game/port_owner.h"

#include <netdb.h>
#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "io/fd.h"

namespace fleet::game {

namespace {

// Nothing if we may not look. A process that has gone holds none.
std::optional<bool> holds_any(pid_t pid, const std::set<std::string>& sockets) {
  namespace fs = std::filesystem;
  std::error_code error;
  for (fs::directory_iterator fd(cat("/proc/", pid, "/fd"), error), end; !error && fd != end; fd.increment(error)) {
    if (sockets.contains(fs::read_symlink(fd->path(), error))) return true;
    if (error && error != std::errc::no_such_file_or_directory) return std::nullopt;
    error.clear();
  }
  if (error && error != std::errc::no_such_file_or_directory) return std::nullopt;
  return false;
}

}  // namespace

PortOwner::Owner PortOwner::find() { return owner_of(sockets().value_or(std::vector<BoundSocket>())); }

PortOwner::Owner PortOwner::owner_of(const std::vector<BoundSocket>& bound) {
  std::set<std::string> sockets;  // Named as in /proc/PID/fd.
  for (const BoundSocket& socket : bound) sockets.insert(cat("socket:[", socket.inode, "]"));
  if (sockets.empty()) return Owner::nobody;
  if (sockets == games_sockets_) return Owner::game;
  const auto members = processes_.descendants();
  if (!members) return Owner::unknown;

  bool saw_all = true;
  for (const process::ProcessTree::Member& member : *members) {
    const std::optional<bool> holds = holds_any(member.pid, sockets);
    if (holds == true) {
      games_sockets_ = sockets;
      return Owner::game;
    }
    saw_all = saw_all && holds.has_value();
  }
  if (!saw_all) return Owner::unknown;
  const auto holds = [&](pid_t pid) { return holds_any(pid, sockets) == true; };
  return std::ranges::any_of(processes_.starters(), holds) ? Owner::starter : Owner::stranger;
}

bool is_this_machine(const std::string& host) {
  if (host == "localhost") return true;
  const addrinfo hints{.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_DGRAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, &hints, &found) != 0) return false;
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owned(found, freeaddrinfo);
  // Only an address of our own can be bound.
  const io::Fd probe(socket(found->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  return bind(probe.get(), found->ai_addr, found->ai_addrlen) == 0;
}

}  // namespace fleet::game
