#include "recycle/recycler.h"

#include "recycle/remove.h"

namespace fleet::recycle {

config::Recycle Recycler::next_wipe(config::Recycle policy) const {
  if (owes_copy_) policy.policy = config::Policy::reinstall;
  return policy;
}

void Recycler::run(const config::Config& config, std::function<void(const Result<>&)> done) {
  const config::Recycle wipe = next_wipe(config.recycle);
  if (wipe.policy == config::Policy::restart) return done({});
  if (!worker_ || !worker_->started()) worker_.emplace();
  if (const Result<> started = worker_->started(); !started) return done(started);
  worker_->loop().post([this, recycle = wipe, game = config.game, done = std::move(done)] {
    if (gives_copies_away_ && game.uid) {
      reinstaller_.give_copies_to(
          {static_cast<uint32_t>(*game.uid), static_cast<uint32_t>(game.gid.value_or(*game.uid))});
    }
    const Result<> outcome = recycle.policy == config::Policy::reinstall
                                 ? reinstaller_.run(game.image_dir, game.root, stop_.get_token())
                                 : reset_paths(game.root, recycle.paths, stop_.get_token());
    loop_.post([this, done, outcome] {
      if (outcome) owes_copy_ = false;
      done(outcome);
    });
  });
}

}  // namespace fleet::recycle
