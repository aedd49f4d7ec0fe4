#include "net/address.h"

#include <arpa/inet.h>
#include <algorithm>

#include "base/text.h"

namespace fleet::net {

constexpr std::array<uint8_t, 12> kMapping = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF};  // Before an IPv4 address.

std::optional<IpAddress> IpAddress::parse(const std::string& text) {
  IpAddress address;
  const std::string mapped = text.find(':') == std::string::npos ? "::ffff:" + text : text;
  const bool is_one =
      text.find('\0') == std::string::npos && inet_pton(AF_INET6, mapped.c_str(), address.bytes_.data()) == 1;
  return is_one ? std::optional(address) : std::nullopt;
}

bool IpAddress::is_v4() const { return std::equal(kMapping.begin(), kMapping.end(), bytes_.begin()); }

std::string IpAddress::str() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(is_v4() ? AF_INET : AF_INET6, &bytes_[is_v4() ? kMapping.size() : 0], text.data(), text.size());
  return text.data();
}

bool IpAddress::is_public() const {
  // Of IPv6 only global unicast is, less the two tunnels that lead to an IPv4 address of the sender's choice.
  constexpr std::array kNotPublic = {"0.0.0.0/8",      "10.0.0.0/8",    "100.64.0.0/10", "127.0.0.0/8",
                                     "169.254.0.0/16", "172.16.0.0/12", "192.0.0.0/24",  "192.168.0.0/16",
                                     "198.18.0.0/15",  "224.0.0.0/3",   "2001::/32",     "2002::/16"};
  const auto is_within = [this](std::string_view cidr) { return IpNetwork::parse(cidr)->contains(*this); };
  return (is_v4() || is_within("2000::/3")) && std::ranges::none_of(kNotPublic, is_within);
}

std::optional<IpNetwork> IpNetwork::parse(std::string_view cidr) {
  constexpr int64_t kAllBits = 128;
  const std::string text(cidr.substr(0, cidr.find('/')));
  const auto address = IpAddress::parse(text);
  const int64_t width = text.find(':') == std::string::npos ? 32 : kAllBits;
  const int64_t length = text == cidr ? width : parse_integer(cidr.substr(text.size() + 1)).value_or(-1);
  if (!address || length < 0 || length > width) return std::nullopt;
  return IpNetwork{*address, static_cast<size_t>(kAllBits - width + length)};
}

bool IpNetwork::contains(const IpAddress& address) const {
  for (size_t bit = 0; bit < bits; ++bit) {
    if (((prefix.bytes_[bit / 8] ^ address.bytes_[bit / 8]) & (0x80 >> (bit % 8))) != 0) return false;
  }
  return true;
}

std::string household_of(const std::string& address) {
  std::array<uint8_t, 16> bytes{};
  if (inet_pton(AF_INET6, address.c_str(), bytes.data()) != 1) return address;
  std::fill(bytes.begin() + 8, bytes.end(), 0);
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(AF_INET6, bytes.data(), text.data(), text.size());
}

}  // namespace fleet::net
