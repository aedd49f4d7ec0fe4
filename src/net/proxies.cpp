#include "net/proxies.h"

#include <arpa/inet.h>
#include <algorithm>

#include "base/text.h"
#include "base/url.h"

namespace fleet::net {

std::optional<TrustedProxies::Address> TrustedProxies::parse(const std::string& text) {
  Address address{};
  const std::string mapped = text.find(':') == std::string::npos ? "::ffff:" + text : text;
  return inet_pton(AF_INET6, mapped.c_str(), address.data()) == 1 ? std::optional(address) : std::nullopt;
}

Result<> TrustedProxies::add(std::string_view cidr) {
  constexpr int64_t kAllBits = 128;
  const auto parts = split(cidr, '/');
  const auto address = parse(std::string(parts.front()));
  const int64_t width = parts.front().find(':') == std::string_view::npos ? 32 : kAllBits;
  const int64_t bits = parts.size() == 1 ? width : parse_integer(parts.back()).value_or(-1);
  if (!address || parts.size() > 2 || bits < 0 || bits > width) {
    return Error{cat("\"", cidr, "\" is not an address or a network such as 10.0.0.0/8")};
  }
  networks_.push_back({*address, static_cast<size_t>(kAllBits - width + bits)});
  return {};
}

bool TrustedProxies::trusts(const std::string& address) const {
  const auto wanted = networks_.empty() ? std::nullopt : parse(address);
  if (!wanted) return false;
  return std::ranges::any_of(networks_, [bytes = *wanted](const Network& network) {
    for (size_t bit = 0; bit < network.bits; ++bit) {
      if (((bytes[bit / 8] ^ network.address[bit / 8]) & (0x80 >> (bit % 8))) != 0) return false;
    }
    return true;
  });
}

std::string TrustedProxies::client_of(std::string peer, std::string_view forwarded_for) const {
  for (auto hops = split(forwarded_for, ','); !hops.empty() && trusts(peer); hops.pop_back()) {
    std::string hop(trim(hops.back()));
    if (const auto with_port = parse(hop) ? Error() : parse_host_port(hop)) {
      hop = with_port->host;  // As Azure writes it.
    }
    if (!parse(hop)) break;
    const bool is_mapped = hop.starts_with("::ffff:") && hop.find('.') != std::string::npos;
    peer = is_mapped ? hop.substr(hop.rfind(':') + 1) : hop;
  }
  return peer;
}

}  // namespace fleet::net
