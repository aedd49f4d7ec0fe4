#pragma once

#include "net/http_client.h"
#include "node/settings.h"

namespace fleet::node {

// The token with which the node calls its controller. It is the one that the node was given, unless that is a rented
// machine's token for joining: then the node trades it for one of its own, and keeps that in its state folder.
class Credential {
 public:
  using Got = std::function<void(const Result<std::string>& token)>;

  Credential(io::Loop& loop, const Settings& settings);

  Result<std::string> token() const;
  void get(const Controller& controller, const net::TlsContext& tls, const Got& got);  // It joins first, if it must.
  Result<> save() const;

 private:
  bool must_join(const std::string& given) const;
  Result<std::string> take(const Result<net::HttpAnswer>& answer);
  std::string path() const { return settings_.state_dir + "/token"; }

  io::Loop& loop_;
  const Settings& settings_;
  std::string own_;
  std::optional<net::HttpClient> client_;
};

}  // namespace fleet::node
