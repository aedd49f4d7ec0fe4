#pragma once

#include "process/family.h"

namespace fleet::game {

// Who has bound a local port, by the kernel's tables. Connecting would show up as a player, and binding could take the
// port from the game.
class PortOwner {
 public:
  enum class Is : uint8_t {
    nobody,
    game,
    starter,
    stranger,
    unknown
  };  // A starter is one of process::Family::starters().
  enum class Transport : uint8_t { tcp, udp, either };

  PortOwner(const process::Family& family, uint16_t port, Transport transport)
      : family_(family), port_(port), transport_(transport) {}

  Is find();

 private:
  std::set<std::string> bound_sockets() const;

  const process::Family& family_;
  uint16_t port_;
  Transport transport_;
  std::set<std::string> games_sockets_;  // As last found, so that the game is not searched for each look.
};

// Whether a console's host is this machine, as far as that shows without asking DNS.
bool is_this_machine(const std::string& host);

}  // namespace fleet::game
