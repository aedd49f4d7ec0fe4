#include "service/files/pushes.h"

#include "base/text.h"
#include "service/files/blobs.h"

namespace fleet::files {

namespace {

std::string path_of_new_blob(const std::string& app, const Space& space, const std::string& sha256) {
  return space.folder(app) + wire::blob_name(space.generation, sha256);
}

Catalog::Done without_space(const Pushes::Done<>& done) {
  return [done](const Result<Space>& space) { done(space ? Result<>() : space.error()); };
}

// Only the blobs that it may have written. Older ones were seen as it began, and no sweep has begun since.
Result<> check_is_whole(Storage& storage, const std::string& folder, int64_t generation, const std::string& index) {
  const auto needed = blobs_of_build(storage, folder, index);
  if (!needed) return needed.error();
  std::set<std::string> unseen;
  for (const std::string& name : *needed) {
    if (wire::generation_of_blob(name) >= generation) unseen.insert(name);
  }
  Result<> listed = storage.list(folder, wire::blob_name(generation, ""),
                                 [&](const Storage::Listed& blob) { unseen.erase(blob.name); });
  if (!listed || unseen.empty()) return listed;
  return Error{cat("the blob ", *unseen.begin(), " has not been stored"), "blob_missing"};
}

// A large build has thousands of blobs, so they are written out here, off the loop.
Result<Pushes::Begun> with_blobs(Storage& storage, const std::string& folder, Pushes::Begun begun) {
  std::set<std::string> useful;
  for (const NamedBuild& one : begun.builds) {
    const auto names = blobs_of_build(storage, folder, one.build.index);
    if (names) useful.insert(names->begin(), names->end());
  }
  Json blobs = Json::object();
  const Result<> listed = storage.list(folder, "", [&](const Storage::Listed& blob) {
    const auto& [name, size, written_at] = blob;
    begun.stored_bytes += size;
    if (useful.erase(name) > 0 || wire::generation_of_blob(name) == begun.generation) blobs.add(name, size);
  });
  if (!listed) return listed.error();
  begun.blobs = RawJson{blobs.dump()};
  return begun;
}

}  // namespace

// The push is on record before the blobs are listed, so no later sweep takes what it is told of.
void Pushes::begin(const std::string& app, const std::string& build, const Done<Begun>& done) {
  const std::string push = cat(build, "-", context_.random.uuid());
  const auto enter = [this, app, push](Space& space, store::Transaction&) {
    if (space.id.empty()) space.id = context_.random.uuid();
    return catalog_.policy(app).begin_push(space, push, context_.now());
  };
  catalog_.update(app, enter, [this, app, build, push, done](const Result<Space>& entered) {
    if (!entered) return done(entered.error());
    Begun begun{push, entered->generation, catalog_.last_used_first(app)};
    std::ranges::stable_partition(begun.builds, [&](const NamedBuild& one) { return one.id == build; });
    begun.builds.resize(std::min(begun.builds.size(), kMaxBuildsToBorrowFrom));

    const auto listed = [this, app, push, done, before = entered->bytes](const Result<Begun>& whole) {
      if (!whole) return give_up(app, push, [done, whole](const Result<>&) { done(whole); });
      const auto recount = [counted = whole->stored_bytes, before](Space& space, store::Transaction&) {
        space.recount(counted, before);
        return Result<>();
      };
      catalog_.update(app, recount, [done, whole](const Result<Space>& now) { done(now ? whole : now.error()); });
    };
    lists_.run([folder = entered->folder(app), begun](Storage& storage) { return with_blobs(storage, folder, begun); },
               listed);
  });
}

void Pushes::admit(const std::string& app, const std::string& push, size_t size, const Catalog::Done& done) {
  const auto change = [this, app, push, size](Space& space, store::Transaction&) {
    return catalog_.policy(app).admit(space, push, static_cast<int64_t>(size), context_.now());
  };
  catalog_.update(app, change, done);
}

void Pushes::announce(const std::string& app, const std::string& push, const std::string& sha256, size_t size,
                      const Done<Json>& done) {
  const Space space = catalog_.space(app);
  if (const Result<> known = check_is_under_way(space, push); !known) return done(known.error());
  const auto sign = [path = path_of_new_blob(app, space, sha256), sha256, size](Storage& storage) {
    return storage.request_to_write(path, sha256, size);
  };
  writes_.run(sign, [this, app, push, size, done](const Result<Json>& request) {
    if (!request || request->is_null()) return done(request);
    admit(app, push, size, [done, request](const Result<Space>& now) { done(now ? request : now.error()); });
  });
}

void Pushes::write(const std::string& app, const std::string& push, const std::string& sha256, std::string_view bytes,
                   const Done<>& done) {
  admit(app, push, bytes.size(), [this, app, sha256, bytes, done](const Result<Space>& space) {
    if (!space) return done(space.error());
    const auto store = [path = path_of_new_blob(app, *space, sha256), sha256, bytes](Storage& storage) -> Result<> {
      if (net::sha256_hex(bytes) != sha256) return Error{"the blob was damaged on its way", "blob_damaged"};
      return storage.write(path, bytes);
    };
    writes_.run(store, done);
  });
}

void Pushes::finish(const std::string& app, const std::string& push, const std::string& id, const PushedBuild& build,
                    const Done<>& done) {
  const auto check = [app, space = catalog_.space(app), index = build.index](Storage& storage) {
    return check_is_whole(storage, space.folder(app), space.generation, index);
  };
  lists_.run(check, [this, app, push, id, build, done](const Result<>& whole) {
    const Result<> known = check_is_under_way(catalog_.space(app), push);
    if (!whole) return done(known ? whole : known);
    record(app, push, id, build, done);
  });
}

// No sweep has begun since a push that is still on record, so all that it has written or been told of is there.
void Pushes::record(const std::string& app, const std::string& push, const std::string& id, const PushedBuild& build,
                    const Done<>& done) {
  const auto change = [this, app, push, id, build](Space& space, store::Transaction& writes) -> Result<> {
    const PushedBuilds& builds = catalog_.builds(app);
    const bool is_repeated = builds.contains(id) && builds.at(id).index == build.index;
    if (Result<> known = check_is_under_way(space, push); !known && !is_repeated) return known;
    if (!push.starts_with(id)) return Error{"id is not the one with which the push began", "invalid_request"};
    if (!builds.contains(id) && builds.size() >= Policy::kMaxBuilds) {
      return Error{cat("an app can have ", Policy::kMaxBuilds, " builds: lower files.keepUnusedSeconds"), "files_full"};
    }
    end_pushes(space, id);
    schema::kPushedBuilds.put(writes, schema::kPushedBuilds.key(app, id), build);
    return {};
  };
  catalog_.update(app, change, without_space(done));
}

void Pushes::give_up(const std::string& app, const std::string& push, const Done<>& done) {
  const auto change = [push](Space& space, store::Transaction&) {
    if (space.pushes.contains(push)) end_pushes(space, push);
    return Result<>();
  };
  catalog_.update(app, change, without_space(done));
}

}  // namespace fleet::files
