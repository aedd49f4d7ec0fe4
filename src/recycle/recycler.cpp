#include "recycle/recycler.h"

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "recycle/remove.h"

namespace fleet::recycle {

namespace {

namespace fs = std::filesystem;

fs::path resolved(const fs::path& path) {
  std::error_code ignored;
  const fs::path whole = fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  return whole.has_filename() ? whole : whole.parent_path();
}

bool holds(const fs::path& folder, const fs::path& path) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

}  // namespace

Result<> check(const config::Config& config, const std::vector<std::string>& keep) {
  using config::Policy;
  if (config.recycle.policy == Policy::restart) return {};
  const bool reinstalls = config.recycle.policy == Policy::reinstall;
  const std::string& image = config.game.image_dir;

  if (std::error_code error; reinstalls && (!fs::is_directory(image, error) || fs::is_empty(image, error) || error)) {
    return Error{
        "recycle.policy: reinstall_requires_image_source: game.imageDir must name a folder that holds the game's files",
        "reinstall_requires_image_source"};
  }
  if (!reinstalls && config.recycle.paths.empty()) {
    return Error{"recycle.paths must list at least one folder for reset-paths"};
  }
  if (config.game.root.empty()) return Error{"recycle.policy deletes files, so game.root must say where"};
  const fs::path root = resolved(config.game.root);
  if (!root.has_relative_path()) return Error{"game.root must not be / with a recycle.policy that deletes files"};
  if (!image.empty() && (holds(root, resolved(image)) || holds(resolved(image), root))) {
    return Error{"game.root and game.imageDir must not overlap"};
  }

  for (const std::string& path : reinstalls ? std::vector<std::string>{""} : config.recycle.paths) {
    const fs::path wiped = path.empty() ? root : root / path;
    for (const fs::path kept : keep) {
      // Both where a symlink stands and where it leads.
      if (holds(wiped, resolved(kept)) ||
          holds(wiped, resolved(kept.has_parent_path() ? kept.parent_path() : ".") / kept.filename())) {
        return Error{cat(reinstalls ? "recycle.policy" : "recycle.paths", " would wipe ", wiped.native(),
                         ", which holds ", kept.native(), ", and the agent needs that")};
      }
    }
  }
  return {};
}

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
