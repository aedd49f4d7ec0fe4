#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "net/address.h"

namespace fleet::net {

// The proxies whose X-Forwarded-For is believed.
class TrustedProxies {
 public:
  Result<> add(std::string_view cidr);  // "10.0.0.0/8", or one address.

  bool trusts(const std::string& address) const;
  // The nearest hop that is no trusted proxy. Whatever stands before it, that client may have written itself.
  std::string client_of(std::string peer, std::string_view forwarded_for) const;

 private:
  struct Network {
    IpAddress address;
    size_t bits;
  };

  std::vector<Network> networks_;
};

}  // namespace fleet::net
