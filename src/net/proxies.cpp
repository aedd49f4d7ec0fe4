#include "net/proxies.h"

#include <algorithm>

#include "base/text.h"
#include "base/url.h"

namespace fleet::net {

Result<> TrustedProxies::add(std::string_view cidr) {
  constexpr int64_t kAllBits = 128;
  const auto parts = split(cidr, '/');
  const auto address = IpAddress::parse(std::string(parts.front()));
  const int64_t width = parts.front().find(':') == std::string_view::npos ? 32 : kAllBits;
  const int64_t bits = parts.size() == 1 ? width : parse_integer(parts.back()).value_or(-1);
  if (!address || parts.size() > 2 || bits < 0 || bits > width) {
    return Error{cat("\"", cidr, "\" is not an address or a network such as 10.0.0.0/8")};
  }
  networks_.push_back({*address, static_cast<size_t>(kAllBits - width + bits)});
  return {};
}

bool TrustedProxies::trusts(const std::string& address) const {
  const auto wanted = networks_.empty() ? std::nullopt : IpAddress::parse(address);
  return wanted && std::ranges::any_of(networks_, [one = *wanted](const Network& network) {
           return one.shares_bits(network.address, network.bits);
         });
}

std::string TrustedProxies::client_of(std::string peer, std::string_view forwarded_for) const {
  for (auto hops = split(forwarded_for, ','); !hops.empty() && trusts(peer); hops.pop_back()) {
    std::string hop(trim(hops.back()));
    if (const auto with_port = IpAddress::parse(hop) ? Error() : parse_host_port(hop)) {
      hop = with_port->host;  // As Azure writes it.
    }
    const auto address = IpAddress::parse(hop);
    if (!address) break;
    peer = address->str();
  }
  return peer;
}

}  // namespace fleet::net
