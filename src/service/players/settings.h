#pragma once

#include <set>

#include "service/players/public_key.h"

// What an app's config lets the public do.
namespace fleet::players {

struct TokenSettings {
  bool anonymous = false;
  bool takes_signed = false;
  std::vector<PublicKey> keys;
  std::set<std::string, std::less<>> attributes;  // That a player's own ticket may have.
  size_t max_tickets = 2000;
};

enum class Probe : uint8_t { none, tcp, udp_echo };
inline constexpr std::array<std::string_view, 3> kProbes = {"none", "tcp", "udp-echo"};

struct HeartbeatSettings {
  bool is_open = false;  // Its heartbeat token ships in the game, so anyone may have it.
  Probe probe = Probe::none;
  bool private_addresses = false;
  size_t max_servers = 5000;
  size_t max_from_one_address = 10;  // With a token that is not trusted.
  bool operator==(const HeartbeatSettings&) const = default;
};

struct Settings {
  TokenSettings tokens;
  HeartbeatSettings heartbeat;
  bool has_public_list = false;
};

Settings read_settings(const Field& app);

}  // namespace fleet::players
