#pragma once

#include <map>
#include <set>

#include "discovery/dialler.h"

namespace fleet::discovery {

// Tells Discovery what the spool holds: everything on each connection, then each change, at a pace of its own.
class ArtifactFeed {
 public:
  ArtifactFeed(Scheduler& scheduler, Dialler& link) : link_(link), timer_(scheduler) {}

  // A null `artifact` has left the spool.
  void changed(const std::string& id, Json artifact) {
    if (artifact.is_null()) {
      artifacts_.erase(id);
    } else {
      artifacts_[id] = std::move(artifact);
    }
    if (!link_.online()) return;
    unsent_.insert(id);
    if (!timer_.armed()) send_some();
  }

  bool holds(const std::string& id) const { return artifacts_.contains(id); }

  void resend_all() {
    unsent_.clear();
    for (const auto& [id, artifact] : artifacts_) unsent_.insert(id);
    send_some();
  }

 private:
  void send_some() {
    constexpr int kFramesAtOnce = 25;
    constexpr Millis kGap = 100ms;
    if (unsent_.empty() || !link_.online()) return;
    for (int sent = 0; sent < kFramesAtOnce && !unsent_.empty() && link_.has_room(); ++sent) {
      const std::string id = std::move(unsent_.extract(unsent_.begin()).value());
      link_.report(holds(id) ? Json{{"type", "artifact"}, {"artifact", artifacts_[id]}}
                             : Json{{"type", "artifact_removed"}, {"artifact_id", id}});
    }
    timer_.after(kGap, [this] { send_some(); });
  }

  Dialler& link_;
  std::map<std::string, Json> artifacts_;
  std::set<std::string> unsent_;
  Timer timer_;
};

}  // namespace fleet::discovery
