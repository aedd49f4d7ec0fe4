#include "recycle/recycler.h"

#include "recycle/reset_paths.h"

namespace fleet::recycle {

void Recycler::run(const config::Config& config, std::function<void(const Result<>&)> done) {
  if (config.recycle.policy == config::Policy::restart) return done({});
  if (!worker_ || !worker_->started()) worker_.emplace();
  if (const Result<> started = worker_->started(); !started) return done(started);
  worker_->loop().post([this, recycle = config.recycle, game = config.game, done = std::move(done)] {
    const Result<> outcome = recycle.policy == config::Policy::reinstall
                                 ? reinstaller_.run(game.image_dir, game.root, stop_.get_token())
                                 : reset_paths(game.root, recycle.paths, stop_.get_token());
    loop_.post([done, outcome] { done(outcome); });
  });
}

}  // namespace fleet::recycle
