#pragma once

#include <map>
#include <set>
#include <string>

#include "discovery/dialler.h"

namespace fleet::discovery {

// Tells Discovery what the spool holds: everything on each connection, then each change, at a pace of its own.
class ArtifactFeed {
 public:
  ArtifactFeed(Scheduler& scheduler, Dialler& link) : link_(link), timer_(scheduler) {}

  void changed(const std::string& id, Json artifact);  // Null: it has left the spool.
  bool holds(const std::string& id) const { return artifacts_.contains(id); }
  void resend_all();

 private:
  void send_some();

  Dialler& link_;
  std::map<std::string, Json> artifacts_;
  std::set<std::string> unsent_;
  Timer timer_;
};

}  // namespace fleet::discovery
