#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace fleet::net {

// An IP address. IPv4 is mapped into IPv6.
class IpAddress {
 public:
  static std::optional<IpAddress> parse(const std::string& text);

  std::string str() const;
  bool is_v4() const;
  bool is_public() const;  // The networks for documentation count as public.

 private:
  friend struct IpNetwork;

  std::array<uint8_t, 16> bytes_{};
};

struct IpNetwork {
  static std::optional<IpNetwork> parse(std::string_view cidr);  // "10.0.0.0/8", or one address.

  bool contains(const IpAddress& address) const;

  IpAddress prefix;
  size_t bits;  // Of IPv6's 128.
};

// What one customer of an ISP has: an IPv4 address, or an IPv6 /64.
std::string household_of(const std::string& address);

}  // namespace fleet::net
