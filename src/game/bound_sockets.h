#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace fleet::game {

enum class Transport : uint8_t { tcp, udp, either };

// A UDP socket, or a TCP socket that listens.
struct BoundSocket {
  uint64_t inode = 0;
  bool is_udp = false;
  bool takes_v4 = false;
  bool takes_v6 = false;
  uint32_t drops = 0;  // Packets, since it was made.
};

// The sockets on a local port, by the kernel's tables. Connecting would show up as a player, and binding could take
// the port from the game. Nothing if the kernel shows no table.
std::optional<std::vector<BoundSocket>> sockets_bound_to(uint16_t port, Transport transport);

// The user of the far end of a connection that was accepted on IPv4's loopback. Nothing once that end has been closed.
std::optional<uint32_t> user_of_caller(int connection);

}  // namespace fleet::game
