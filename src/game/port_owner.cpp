#include "game/port_owner.h"

#include <netdb.h>
#include <algorithm>
#include <array>
#include <cstdio>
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

// Named as in /proc/PID/fd.
std::set<std::string> PortOwner::bound_sockets() const {
  constexpr size_t kMaxTableBytes = 64 << 20;
  constexpr std::string_view kListening = "0A";
  constexpr size_t kInodeField = 9;
  std::array<char, 8> suffix{};
  const std::string_view port(suffix.data(),
                              static_cast<size_t>(snprintf(suffix.data(), suffix.size(), ":%04X", port_)));
  std::set<std::string> sockets;
  for (const std::string_view table : {"udp", "udp6", "tcp", "tcp6"}) {
    const bool is_udp = table.starts_with("udp");
    if (transport_ == (is_udp ? Transport::tcp : Transport::udp)) continue;
    const auto text = io::read_file(cat("/proc/net/", table), kMaxTableBytes);
    if (!text) continue;
    for (const std::string_view row : split(*text, '\n')) {
      if (row.find(port) == std::string_view::npos) continue;
      auto fields = split(row, ' ');  // "0: 0100007F:1E61 00000000:0000 0A ..."
      std::erase(fields, "");
      if (fields.size() > kInodeField && fields[1].ends_with(port) && (is_udp || fields[3] == kListening)) {
        sockets.insert(cat("socket:[", fields[kInodeField], "]"));
      }
    }
  }
  return sockets;
}

PortOwner::Is PortOwner::find() {
  const std::set<std::string> sockets = bound_sockets();
  if (sockets.empty()) return Is::nobody;
  if (sockets == games_sockets_) return Is::game;
  const auto members = family_.descendants();
  if (!members) return Is::unknown;

  bool saw_all = true;
  for (const process::Family::Member& member : *members) {
    const std::optional<bool> holds = holds_any(member.pid, sockets);
    if (holds == true) {
      games_sockets_ = sockets;
      return Is::game;
    }
    saw_all = saw_all && holds.has_value();
  }
  if (!saw_all) return Is::unknown;
  const auto holds = [&](pid_t pid) { return holds_any(pid, sockets) == true; };
  return std::ranges::any_of(family_.starters(), holds) ? Is::starter : Is::stranger;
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
