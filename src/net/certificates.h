#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "base/result.h"

struct ssl_st;
struct x509_st;
struct x509_store_st;

namespace fleet::net {

using CertificateChain = std::vector<std::shared_ptr<x509_st>>;  // A client's own, and then what it has sent with it.

CertificateChain certificates_of_peer(const ssl_st& connection);

// The certificates that clients may show, or be signed by. Each is known by its SHA-256, in hex.
class Authorities {
 public:
  Result<std::vector<std::string>> add_file(const std::string& path);  // All that a PEM file holds.
  bool empty() const { return listed_.empty(); }

  // The one that vouches for a client: its own if that is listed, or else the nearest that has signed it.
  Result<std::string> find_voucher(const CertificateChain& chain) const;

 private:
  std::shared_ptr<x509_store_st> store_;
  std::set<std::string> listed_;
};

}  // namespace fleet::net
