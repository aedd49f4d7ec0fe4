#pragma once

#include <unordered_map>

#include "service/index/server.h"
#include "service/matchmaker/match.h"

namespace fleet::service {

// Servers as the matchmaker's worker reads them while the index goes on changing. A server is copied when it is first
// listed, and again only after it has changed.
class HostCopies {
 public:
  void forget(const ServerId& id) { copies_.erase(id.str()); }

  void list(const Server& server, bool may_be_joined, Time now);
  matchmaker::SharedHosts take_list();  // It owns all that its hosts point to.

 private:
  struct Copy {
    wire::Identity identity;
    wire::Meta meta;
    std::string location;
    std::unique_ptr<wire::Joinable> joinable;
  };

  struct List {
    std::vector<matchmaker::Host> hosts;
    std::vector<std::shared_ptr<const Copy>> copies;
  };

  std::unordered_map<std::string, std::shared_ptr<const Copy>> copies_;
  List list_;
};

}  // namespace fleet::service
