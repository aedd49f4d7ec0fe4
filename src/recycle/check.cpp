#include "recycle/check.h"

#include <algorithm>
#include <filesystem>

#include "base/text.h"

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

}  // namespace fleet::recycle
