#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

namespace fleet::net {

// An IP address. IPv4 is mapped into IPv6.
class IpAddress {
 public:
  static std::optional<IpAddress> parse(const std::string& text);

  std::string str() const;
  bool is_v4() const;
  bool shares_bits(const IpAddress& other, size_t bits) const;
  bool is_public() const;  // The networks for documentation count as public.

 private:
  std::array<uint8_t, 16> bytes_{};
};

// What one customer of an ISP has: an IPv4 address, or an IPv6 /64.
std::string household_of(const std::string& address);

}  // namespace fleet::net
