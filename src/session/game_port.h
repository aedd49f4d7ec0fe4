#pragma once

#include <cstdint>

namespace fleet::session {

enum class IpFamily : uint8_t { v4, v6 };

// What one look at the game's first port found.
struct PortStatus {
  enum class Holder : uint8_t { nobody, game, stranger };

  Holder holder = Holder::nobody;
  // Both are true unless the game is known not to listen on that family.
  bool takes_v4 = true;
  bool takes_v6 = true;

  bool takes(IpFamily family) const { return family == IpFamily::v4 ? takes_v4 : takes_v6; }
};

// When the core wants the next look.
enum class PortCheck : uint8_t {
  never,
  now,
  soon,    // The server is out of rotation until the port changes.
  seldom,  // The server is in rotation, and its game may yet bind the port.
};

}  // namespace fleet::session
