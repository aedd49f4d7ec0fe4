#include "service/files/sweeper.h"

#include "base/text.h"
#include "service/files/blobs.h"

namespace fleet::files {

namespace {

// Gives the bytes that it has removed. If it cannot tell what a build needs, it removes nothing.
Result<int64_t> sweep(Storage& storage, const std::string& folder, int64_t generation, const PushedBuilds& kept,
                      const std::stop_token& stop) {
  const Error stopped{"Discovery is stopping", "stopped"};
  std::set<std::string> needed;
  for (const auto& [id, build] : kept) {
    if (stop.stop_requested()) return stopped;
    const auto names = blobs_of_build(storage, folder, build.index);
    if (!names) return Error{cat("the build ", id, " cannot be read: ", names.error().message)};
    needed.insert(names->begin(), names->end());
  }
  const auto listing = storage.list(folder);
  if (!listing) return listing.error();
  int64_t freed = 0;
  for (const auto& [name, size] : *listing) {
    if (stop.stop_requested()) return stopped;
    if (!is_garbage(name, generation, needed)) continue;
    if (const Result<> removed = storage.remove(folder + name); !removed) return removed.error();
    freed += size;
  }
  return freed;
}

}  // namespace

Sweeper::Sweeper(service::Context& context, deployments::DeploymentCache& cache, Catalog& catalog,
                 const Storage::Open& storage)
    : context_(context), cache_(cache), catalog_(catalog), thread_(context.scheduler, storage) {
  if (!storage) return;
  timer_.every(kPeriod, [this] {
    for (const auto& [app, policy] : catalog_.policies()) {
      if (idle_until_[app] <= context_.now() && cache_.leads(app) && plan(app, catalog_.space(app))) begin(app);
    }
  });
}

std::optional<std::vector<std::string>> Sweeper::plan(const std::string& app, const Space& space) {
  if (space.id.empty()) return std::nullopt;
  std::set<std::string> in_revisions;
  for (const auto& [name, group] : cache_[app].groups()) {
    if (!group.deployment) continue;
    if (group.deployment->is_set_aside) return std::nullopt;  // It may need any build.
    for (const planner::Revision& one : group.deployment->revisions)
      in_revisions.insert(one.server_template.build.sha256);
  }
  return catalog_.policy(app).plan_sweep(space, catalog_.builds(app), in_revisions, context_.now());
}

void Sweeper::begin(const std::string& app) {
  const auto kept = std::make_shared<PushedBuilds>();
  const auto decide = [this, app, kept](Space& space, store::Transaction& writes) -> Result<> {
    const auto unused = plan(app, space);
    if (!unused) return Error{"a push or a deploy has come first"};
    *kept = catalog_.builds(app);
    for (const std::string& id : *unused) {
      const store::Key key = schema::kPushedBuilds.key(app, id);
      if_unchanged(context_.store, key, writes).erase(key);
      kept->erase(id);
    }
    begin_sweep(space);
    return {};
  };
  idle_until_[app] = kNever;
  catalog_.update(app, decide, [this, app, kept](const Result<Space>& space) {
    if (space) return remove_garbage(app, *space, std::move(*kept));
    idle_until_[app] = {};
  });
}

void Sweeper::remove_garbage(const std::string& app, const Space& space, PushedBuilds kept) {
  const int64_t generation = space.generation;
  const auto work = [folder = space.folder(app), generation, builds = std::move(kept), stop = stop_.get_token()](
                        Storage& storage) { return sweep(storage, folder, generation, builds, stop); };
  thread_.run(work, [this, app, generation](const Result<int64_t>& freed) {
    if (!freed) {
      idle_until_[app] = context_.now() + std::min<Millis>(kWaitAfterFailure, catalog_.policy(app).keep_unused);
      return context_.note({Level::warn, cat(app, ": unused files stay for now, since ", freed.error().message)});
    }
    if (*freed > 0) context_.note({Level::info, cat(app, ": removed ", *freed, " bytes of files that no build needs")});
    const auto conclude = [generation, bytes = *freed](Space& now, store::Transaction&) {
      if (now.generation == generation) now.is_being_swept = false;
      now.bytes = std::max<int64_t>(now.bytes - bytes, 0);
      return Result<>();
    };
    catalog_.update(app, conclude, [this, app](const Result<Space>&) { idle_until_[app] = {}; });
  });
}

}  // namespace fleet::files
