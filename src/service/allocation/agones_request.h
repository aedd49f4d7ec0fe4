#pragma once

#include "service/index/server_index.h"
#include "wire/selector.h"

namespace fleet::service {

// Agones's allocation request: which servers will do, which of them is best, and what to do to it.
struct AgonesRequest {
  static constexpr size_t kMaxSelectors = 32;

  struct Priority {
    bool of_list = false;
    std::string key;
    bool descending = false;
  };

  std::vector<wire::Selector> selectors;  // The first that any server fits wins. There is at least one.
  bool distributed = false;
  std::vector<Priority> priorities;
  wire::Actions actions;

  // Of the servers that are `usable`, which is asked only of those that would otherwise win.
  // Claims on their way are taken off a server's room if `cautious`, though its status may show them already.
  const Server* best_fit(const ServerIndex& fleet, const wire::Selector& selector, bool cautious, Random& random,
                         const std::function<bool(const Server&)>& usable) const;
};

AgonesRequest read_agones_request(const Field& body);

}  // namespace fleet::service
