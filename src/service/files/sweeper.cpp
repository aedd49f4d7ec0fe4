#include "service/files/sweeper.h"

#include "base/text.h"
#include "service/files/blobs.h"

namespace fleet::files {

namespace {

bool is_loss(const Error& error) { return error.code == "blob_missing" || error.code == "blob_damaged"; }

using Names = std::set<std::string>;

struct Swept {
  int64_t freed_bytes = 0;
  int64_t left_bytes = 0;
};

Error stopped() { return {"Discovery is stopping", "stopped"}; }

// It fails if it cannot tell what a build needs. But a build whose index has long been gone cannot be fetched, and must
// not keep all others' garbage.
Result<Names> find_needed(Storage& storage, const std::string& folder, const PushedBuilds& kept, const Names& long_gone,
                          Names& lost_indexes, const std::stop_token& stop) {
  Names needed;
  std::optional<Error> doubt;
  for (const auto& [id, build] : kept) {
    if (stop.stop_requested()) return stopped();
    const auto names = blobs_of_build(storage, folder, build.index);
    if (names) {
      needed.insert(names->begin(), names->end());
      continue;
    }
    const Error unreadable{cat("the build ", id, " cannot be read: ", names.error().message)};
    if (!is_loss(names.error())) return unreadable;
    lost_indexes.insert(build.index);
    if (!long_gone.contains(build.index)) doubt = unreadable;
  }
  if (doubt) return *doubt;
  return needed;
}

Result<Swept> sweep(Storage& storage, const std::string& folder, int64_t generation, const Names& needed,
                    const std::stop_token& stop) {
  Swept swept;
  std::vector<std::string> garbage;
  const Result<> listed = storage.list(folder, "", [&](const std::string& name, int64_t size) {
    const bool goes = is_garbage(name, generation, needed);
    if (goes) garbage.push_back(name);
    (goes ? swept.freed_bytes : swept.left_bytes) += size;
  });
  if (!listed) return listed.error();
  for (const std::string& name : garbage) {
    if (stop.stop_requested()) return stopped();
    if (const Result<> removed = storage.remove(folder + name); !removed) return removed.error();
  }
  return swept;
}

}  // namespace

Sweeper::Sweeper(service::Context& context, deployments::DeploymentCache& cache, Catalog& catalog,
                 const Storage::Open& storage)
    : context_(context), cache_(cache), catalog_(catalog), thread_(context.scheduler, storage) {
  if (!storage) return;
  timer_.every(kPeriod, [this] {
    for (const auto& [app, policy] : catalog_.policies()) {
      if (!cache_.leads(app)) apps_[app].lost_since.clear();  // The leader may see them come back.
      if (apps_[app].idle_until > context_.now() || !cache_.leads(app)) continue;
      const Space space = catalog_.space(app);
      if (space.is_copy) hold_off(app);
      if (plan(app, space)) begin(app);
    }
  });
}

void Sweeper::hold_off(const std::string& app) {
  const auto change = [until = context_.now() + catalog_.policy(app).time_of_doubt()](Space& space,
                                                                                      store::Transaction&) {
    space.is_copy = false;
    space.unswept_until = until;
    return Result<>();
  };
  catalog_.update(app, change, [this, app](const Result<Space>& space) {
    if (!space) return;
    context_.note({Level::info,
                   cat(app, ": this store is a copy, so it removes no files until ", rfc3339(space->unswept_until))});
  });
}

std::optional<std::vector<std::string>> Sweeper::plan(const std::string& app, const Space& space) {
  if (space.id.empty()) return std::nullopt;
  std::set<std::string> in_revisions;
  for (const auto& [name, group] : cache_[app].groups()) {
    if (!group.deployment) continue;
    if (group.deployment->is_set_aside) return std::nullopt;  // It may need any build.
    for (const planner::Revision& one : group.deployment->revisions) {
      in_revisions.insert(one.server_template.build.sha256);
    }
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
    begin_sweep(space, context_.now());
    return {};
  };
  apps_[app].idle_until = kNever;
  catalog_.update(app, decide, [this, app, kept](const Result<Space>& space) {
    if (space) return remove_garbage(app, *space, std::move(*kept));
    apps_[app].idle_until = {};
  });
}

void Sweeper::remove_garbage(const std::string& app, const Space& space, PushedBuilds kept) {
  const Policy policy = catalog_.policy(app);
  Names long_gone;
  for (const auto& [index, since] : apps_[app].lost_since) {
    if (since + policy.time_of_doubt() <= context_.now()) long_gone.insert(index);
  }
  const auto lost = std::make_shared<Names>();
  const auto work = [folder = space.folder(app), generation = space.generation, builds = std::move(kept), long_gone,
                     lost, stop = stop_.get_token()](Storage& storage) {
    const auto needed = find_needed(storage, folder, builds, long_gone, *lost, stop);
    return needed ? sweep(storage, folder, generation, *needed, stop) : needed.error();
  };
  thread_.run(work, [this, app, policy, lost, before = space](const Result<Swept>& swept) {
    App& state = apps_[app];
    std::erase_if(state.lost_since, [&](const auto& one) { return !lost->contains(one.first); });
    for (const std::string& index : *lost) state.lost_since.try_emplace(index, context_.now());
    if (!swept) {
      state.idle_until = context_.now() + std::min<Millis>(kWaitAfterFailure, policy.keep_unused);
      return context_.note({Level::warn, cat(app, ": unused files stay for now, since ", swept.error().message)});
    }
    if (swept->freed_bytes > 0) {
      context_.note({Level::info, cat(app, ": removed ", swept->freed_bytes, " bytes of files that no build needs")});
    }
    const auto conclude = [before, left = swept->left_bytes](Space& now, store::Transaction&) {
      if (now.generation == before.generation) now.is_being_swept = false;
      now.recount(left, before.bytes);
      return Result<>();
    };
    catalog_.update(app, conclude, [&state](const Result<Space>&) { state.idle_until = {}; });
  });
}

}  // namespace fleet::files
