#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "base/text.h"
#include "base/url.h"
#include "net/address.h"

namespace fleet::net {

// The proxies whose X-Forwarded-For is believed.
class TrustedProxies {
 public:
  Result<> add(std::string_view cidr) {
    const auto network = IpNetwork::parse(cidr);
    if (!network) return Error{cat("\"", cidr, "\" is not an address or a network such as 10.0.0.0/8")};
    networks_.push_back(*network);
    return {};
  }

  bool trusts(const std::string& address) const {
    const auto wanted = networks_.empty() ? std::nullopt : IpAddress::parse(address);
    return wanted && std::ranges::any_of(networks_, [&](const IpNetwork& one) { return one.contains(*wanted); });
  }

  // The nearest hop that is no trusted proxy. Whatever stands before it, that client may have written itself.
  std::string client_of(std::string peer, std::string_view forwarded_for) const {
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

 private:
  std::vector<IpNetwork> networks_;
};

}  // namespace fleet::net
