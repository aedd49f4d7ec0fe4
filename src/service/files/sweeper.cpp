#include "service/files/sweeper.h"

#include "base/text.h"
#include "service/files/blobs.h"

namespace fleet::files {

namespace {

bool is_loss(const Error& error) { return error.code == "blob_missing" || error.code == "blob_damaged"; }

using Names = std::set<std::string>;

struct Needs {
  Names blobs;
  Names lost_indexes;
  std::optional<Error> doubt;  // Why more may be needed than `blobs`.
};

struct Swept {
  int64_t freed_bytes = 0;
  int64_t left_bytes = 0;
};

struct Findings {
  Names lost_indexes;
  Result<Swept> swept;
};

Error stopped() { return {"Discovery is stopping", "stopped"}; }

// A build whose index has long been gone cannot be fetched, and must not keep all others' garbage.
Result<Needs> find_needs(Storage& storage, const std::string& folder, const PushedBuilds& kept, const Names& long_gone,
                         const std::stop_token& stop) {
  Needs needs;
  for (const auto& [id, build] : kept) {
    if (stop.stop_requested()) return stopped();
    const auto names = blobs_of_build(storage, folder, build.index);
    if (names) {
      needs.blobs.insert(names->begin(), names->end());
      continue;
    }
    const Error unreadable{cat("the build ", id, " cannot be read: ", names.error().message)};
    if (!is_loss(names.error())) return unreadable;
    needs.lost_indexes.insert(build.index);
    if (!long_gone.contains(build.index)) needs.doubt = unreadable;
  }
  return needs;
}

Result<Swept> sweep(Storage& storage, const std::string& folder, int64_t generation, const Names& needed,
                    const std::stop_token& stop) {
  Swept swept;
  std::vector<std::string> garbage;
  const Result<> listed = storage.list(folder, "", [&](const Storage::Listed& blob) {
    const auto& [name, size, written_at] = blob;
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
      if (idle_until_[app] > context_.now() || !cache_.leads(app)) continue;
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
  idle_until_[app] = kNever;
  catalog_.update(app, decide, [this, app, kept](const Result<Space>& space) {
    if (space) return remove_garbage(app, *space, std::move(*kept));
    idle_until_[app] = {};
  });
}

void Sweeper::remove_garbage(const std::string& app, const Space& space, PushedBuilds kept) {
  Names long_gone;
  for (const auto& [index, since] : space.lost_indexes) {
    if (since + catalog_.policy(app).time_of_doubt() <= context_.now()) long_gone.insert(index);
  }
  const auto work = [folder = space.folder(app), generation = space.generation, builds = std::move(kept), long_gone,
                     stop = stop_.get_token()](Storage& storage) -> Result<Findings> {
    const auto needs = find_needs(storage, folder, builds, long_gone, stop);
    if (!needs) return needs.error();
    if (needs->doubt) return Findings{needs->lost_indexes, *needs->doubt};
    return Findings{needs->lost_indexes, sweep(storage, folder, generation, needs->blobs, stop)};
  };
  thread_.run(work, [this, app, before = space](const Result<Findings>& found) {
    if (!found) return try_later(app, found.error());
    if (found->swept && found->swept->freed_bytes > 0) {
      context_.note(
          {Level::info, cat(app, ": removed ", found->swept->freed_bytes, " bytes of files that no build needs")});
    }
    const auto conclude = [before, findings = *found, time = context_.now()](Space& now, store::Transaction&) {
      std::erase_if(now.lost_indexes, [&](const auto& one) { return !findings.lost_indexes.contains(one.first); });
      for (const std::string& index : findings.lost_indexes) now.lost_indexes.try_emplace(index, time);
      if (findings.swept) {
        if (now.generation == before.generation) now.is_being_swept = false;
        now.recount(findings.swept->left_bytes, before.bytes);
      }
      return Result<>();
    };
    catalog_.update(app, conclude, [this, app, swept = found->swept](const Result<Space>&) {
      if (!swept) return try_later(app, swept.error());
      idle_until_[app] = {};
    });
  });
}

void Sweeper::try_later(const std::string& app, const Error& error) {
  idle_until_[app] = context_.now() + std::min<Millis>(kWaitAfterFailure, catalog_.policy(app).keep_unused);
  context_.note({Level::warn, cat(app, ": unused files stay for now, since ", error.message)});
}

}  // namespace fleet::files
