#include "game/sidecar_game.h"

#include <utility>

namespace fleet::game {

void SidecarGame::pod_is_ending() {
  is_pod_ending_ = true;
  listen_for_its_end();
}

void SidecarGame::stop() {
  release();
  giving_up_.after(term_timeout_, [this] { exited({.is_known = false}); });
  listen_for_its_end();
}

// Silence says nothing until the game has had its signal.
void SidecarGame::listen_for_its_end() {
  if (!is_pod_ending_ || !giving_up_.armed() || listening_.armed()) return;
  listening_.every(kQuiet, [this] {
    if (!events_.has_called()) exited({.is_known = false});
  });
  events_.has_called();
}

void SidecarGame::exited(const ExitStatus& status) {
  release();
  if (has_exited_) return;
  has_exited_ = true;
  events_.exited(status);
}

void SidecarGame::release() {
  const std::lock_guard lock(mutex_);
  is_released_ = true;
  released_.notify_all();
}

void SidecarGame::await_release() {
  std::unique_lock lock(mutex_);
  released_.wait(lock, [this] { return is_released_; });
}

}  // namespace fleet::game
