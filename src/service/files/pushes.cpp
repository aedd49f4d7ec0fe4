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

Result<> check_is_whole(Storage& storage, const std::string& folder, const std::string& index) {
  const auto needed = blobs_of_build(storage, folder, index);
  const auto listing = needed ? storage.list(folder) : needed.error();
  if (!listing) return listing.error();
  for (const std::string& name : *needed) {
    if (!listing->contains(name)) return Error{cat("the blob ", name, " has not been stored"), "blob_missing"};
  }
  return {};
}

}  // namespace

// The push is on record before the blobs are listed, so no later sweep takes what it is told of.
void Pushes::begin(const std::string& app, const Done<Begun>& done) {
  const std::string push = context_.random.uuid();
  const auto enter = [this, app, push](Space& space, store::Transaction&) {
    if (space.id.empty()) space.id = context_.random.uuid();
    return catalog_.policy(app).begin_push(space, push, context_.now());
  };
  catalog_.update(app, enter, [this, app, push, done](const Result<Space>& begun) {
    if (!begun) return done(begun.error());
    const auto listed = [this, app, push, done, before = *begun](const Result<Storage::Listing>& listing) {
      if (!listing) return give_up(app, push, [done, error = listing.error()](const Result<>&) { done(error); });
      const auto recount = [counted = bytes_in(*listing), before](Space& space, store::Transaction&) {
        space.bytes = counted + std::max<int64_t>(space.bytes - before.bytes, 0);
        return Result<>();
      };
      catalog_.update(app, recount,
                      [done, answer = Begun{push, before.generation, *listing}](const Result<Space>& now) {
                        done(now ? Result<Begun>(answer) : now.error());
                      });
    };
    thread_.run([folder = begun->folder(app)](Storage& storage) { return storage.list(folder); }, listed);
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
  thread_.run(sign, [this, app, push, size, done](const Result<Json>& request) {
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
    thread_.run(store, done);
  });
}

void Pushes::finish(const std::string& app, const std::string& push, const std::string& id, const PushedBuild& build,
                    const Done<>& done) {
  const auto check = [folder = catalog_.space(app).folder(app), index = build.index](Storage& storage) {
    return check_is_whole(storage, folder, index);
  };
  thread_.run(check, [this, app, push, id, build, done](const Result<>& whole) {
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
    if (!builds.contains(id) && builds.size() >= Policy::kMaxBuilds) {
      return Error{cat("an app can have ", Policy::kMaxBuilds, " builds: lower files.keepUnusedSeconds"), "files_full"};
    }
    end_push(space, push);
    schema::kPushedBuilds.put(writes, schema::kPushedBuilds.key(app, id), build);
    return {};
  };
  catalog_.update(app, change, without_space(done));
}

void Pushes::give_up(const std::string& app, const std::string& push, const Done<>& done) {
  const auto change = [push](Space& space, store::Transaction&) {
    end_push(space, push);
    return Result<>();
  };
  catalog_.update(app, change, without_space(done));
}

}  // namespace fleet::files
