#include "net/address.h"

#include <arpa/inet.h>
#include <algorithm>

namespace fleet::net {

namespace {

constexpr size_t kMappingBits = 96;

bool is_within(const IpAddress& address, const char* network, size_t bits) {
  const IpAddress first = IpAddress::parse(network).value_or(IpAddress());
  return address.shares_bits(first, (first.is_v4() ? kMappingBits : 0) + bits);
}

}  // namespace

std::optional<IpAddress> IpAddress::parse(const std::string& text) {
  IpAddress address;
  const std::string mapped = text.find(':') == std::string::npos ? "::ffff:" + text : text;
  const bool is_one =
      text.find('\0') == std::string::npos && inet_pton(AF_INET6, mapped.c_str(), address.bytes_.data()) == 1;
  return is_one ? std::optional(address) : std::nullopt;
}

bool IpAddress::is_v4() const {
  constexpr std::array<uint8_t, 12> kMapping = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF};
  return std::equal(kMapping.begin(), kMapping.end(), bytes_.begin());
}

std::string IpAddress::str() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(is_v4() ? AF_INET : AF_INET6, &bytes_[is_v4() ? kMappingBits / 8 : 0], text.data(), text.size());
  return text.data();
}

bool IpAddress::shares_bits(const IpAddress& other, size_t bits) const {
  for (size_t bit = 0; bit < bits; ++bit) {
    if (((bytes_[bit / 8] ^ other.bytes_[bit / 8]) & (0x80 >> (bit % 8))) != 0) return false;
  }
  return true;
}

bool IpAddress::is_public() const {
  // Of IPv6 only global unicast is, less the two tunnels that lead to an IPv4 address of the sender's choice.
  constexpr auto kNotPublic = std::to_array<std::pair<const char*, size_t>>({{"0.0.0.0", 8},
                                                                             {"10.0.0.0", 8},
                                                                             {"100.64.0.0", 10},
                                                                             {"127.0.0.0", 8},
                                                                             {"169.254.0.0", 16},
                                                                             {"172.16.0.0", 12},
                                                                             {"192.0.0.0", 24},
                                                                             {"192.168.0.0", 16},
                                                                             {"198.18.0.0", 15},
                                                                             {"224.0.0.0", 3},
                                                                             {"2001::", 32},
                                                                             {"2002::", 16}});
  return (is_v4() || is_within(*this, "2000::", 3)) && std::ranges::none_of(kNotPublic, [this](const auto& network) {
           return is_within(*this, network.first, network.second);
         });
}

std::string household_of(const std::string& address) {
  std::array<uint8_t, 16> bytes{};
  if (inet_pton(AF_INET6, address.c_str(), bytes.data()) != 1) return address;
  std::fill(bytes.begin() + 8, bytes.end(), 0);
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(AF_INET6, bytes.data(), text.data(), text.size());
}

}  // namespace fleet::net
