#pragma once

#include "game/bound_sockets.h"
#include "process/process_tree.h"

namespace fleet::game {

// Who has bound a local port.
class PortOwner {
 public:
  // A starter is one of process::ProcessTree::starters().
  enum class Owner : uint8_t { nobody, game, starter, stranger, unknown };

  PortOwner(const process::ProcessTree& processes, uint16_t port, Transport transport)
      : processes_(processes), port_(port), transport_(transport) {}

  Owner find();
  // The two steps of find(), of which the second searches /proc.
  std::optional<std::vector<BoundSocket>> sockets() const { return sockets_bound_to(port_, transport_); }
  Owner owner_of(const std::vector<BoundSocket>& bound);

 private:
  const process::ProcessTree& processes_;
  uint16_t port_;
  Transport transport_;
  std::set<std::string> games_sockets_;  // As last found, so that the game is not searched for each look.
};

// Whether a console's host is this machine, as far as that shows without asking DNS.
bool is_this_machine(const std::string& host);

}  // namespace fleet::game
