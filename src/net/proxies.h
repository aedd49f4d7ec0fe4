#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"

namespace fleet::net {

// The proxies whose X-Forwarded-For is believed.
class TrustedProxies {
 public:
  Result<> add(std::string_view cidr);  // "10.0.0.0/8", or one address.

  bool trusts(const std::string& address) const;
  // The nearest hop that is no trusted proxy. Whatever stands before it, that client may have written itself.
  std::string client_of(std::string peer, std::string_view forwarded_for) const;

 private:
  using Address = std::array<uint8_t, 16>;  // IPv4 is mapped into IPv6.
  struct Network {
    Address address;
    size_t bits;
  };

  static std::optional<Address> parse(const std::string& text);

  std::vector<Network> networks_;
};

}  // namespace fleet::net
