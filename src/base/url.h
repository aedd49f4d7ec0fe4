#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"

namespace fleet {

struct HostPort {
  std::string host;  // An IPv6 address has no brackets here.
  uint16_t port = 0;

  std::string str() const;
  bool operator==(const HostPort&) const = default;
};

// "HOST:PORT" or "[::1]:PORT". Without a default, the port is required.
Result<HostPort> parse_host_port(std::string_view text, std::optional<uint16_t> default_port = std::nullopt);

struct PortRange {
  uint16_t first = 0;
  uint16_t last = 0;

  size_t size() const { return last - first + 1; }
};

Result<PortRange> parse_port_range(std::string_view text);

struct Url {
  bool tls = false;
  HostPort server;
  std::string target;  // Path and query; may be empty.

  std::string origin() const;  // Safe to log, which a query may not be.
  std::string host_header() const;
};

// An http:// or https:// URL without credentials. The error never repeats the text, which may hold a secret.
Result<Url> parse_url(std::string_view text);

}  // namespace fleet
