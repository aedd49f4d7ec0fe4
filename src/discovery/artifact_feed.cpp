#include "discovery/artifact_feed.h"

namespace fleet::discovery {

void ArtifactFeed::changed(const std::string& id, Json artifact) {
  if (artifact.is_null()) {
    artifacts_.erase(id);
  } else {
    artifacts_[id] = std::move(artifact);
  }
  if (!link_.online()) return;
  unsent_.insert(id);
  if (!timer_.armed()) send_some();
}

void ArtifactFeed::resend_all() {
  unsent_.clear();
  for (const auto& [id, artifact] : artifacts_) unsent_.insert(id);
  send_some();
}

void ArtifactFeed::send_some() {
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

}  // namespace fleet::discovery
