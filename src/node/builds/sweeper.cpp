#include "node/builds/sweeper.h"

#include <algorithm>

#include "node/builds/disk_space.h"
#include "node/builds/kept_files.h"

namespace fleet::node {

// A sweep lists three folders, so a burst of changes shares one.
void Sweeper::sweep_soon() { working_.run_by(loop_.now() + 250ms); }

void Sweeper::relieve_full_disk() {
  if (!requests_.empty() || check_disk_space(state_dir_)) return;
  ask({.folder = state_dir_, .takes_what_there_is = true}, [](const Result<>&) {});
}

void Sweeper::make_room(int64_t bytes, Done done) {
  ask({.folder = state_dir_ + "/builds", .bytes = bytes}, std::move(done));
}

void Sweeper::make_room_for_copy(const SlotOccupant& occupant, std::string build_path, Done done) {
  ask({.folder = state_dir_ + "/slots",
       .launch = occupant.id,
       .original = std::move(build_path),
       .copy = copy_path(state_dir_, occupant.slot)},
      std::move(done));
}

void Sweeper::await_turn(Done done) { ask({}, std::move(done)); }

void Sweeper::ask(Need need, Done done) {
  requests_.push_back({std::move(need), std::move(done)});
  working_.run_soon();
}

Reuse::Verdict Sweeper::judge() {
  std::vector<Kept> found;
  const std::set<std::string> passed_over = std::exchange(passed_over_, {});
  for (Kept& kept : find_kept(state_dir_)) {
    kept.is_being_written =
        kept.kind != Kept::Kind::copy && builds_.is_fetching(kept.build) && slots_.has_launch_of(kept.build);
    if (passed_over.contains(kept.key())) {
      passed_over_.insert(kept.key());
    } else {
      found.push_back(std::move(kept));
    }
  }
  return slots_.reuse().judge(std::move(found), slots_.state(), loop_.now());
}

std::vector<Kept> Sweeper::spare_for(const Need& need) {
  const Reuse::Verdict verdict = judge();
  std::vector<Kept> spare = verdict.ended;
  spare.insert(spare.end(), verdict.spare.begin(), verdict.spare.end());
  // The slot's old copy counts towards the new one, and logs are not worth a build.
  std::erase_if(spare, [&](const Kept& kept) {
    return kept.path == need.copy || (kept.kind == Kept::Kind::launch && !need.takes_what_there_is);
  });
  return spare;
}

void Sweeper::work() {
  if (is_busy_) return;
  if (requests_.empty()) {
    Reuse::Verdict verdict = judge();
    if (verdict.ended.empty()) return working_.run_by(verdict.next_end);
    return remove(std::move(verdict.ended));
  }
  std::erase_if(promises_, [this](const auto& entry) { return slots_.find(entry.first) == nullptr; });
  const Need& need = requests_.front().need;
  if (need.folder.empty()) return surveyed({});
  is_busy_ = true;
  // The trash's thread outlasts this object, so only what it posts back may use `this`.
  trash_.then([this, loop = &loop_, need, promises = promises_, spare = spare_for(need)](const std::stop_token& stop) {
    loop->post([this, found = survey(need, promises, spare, stop)] { surveyed(found); });
  });
}

Sweeper::Survey Sweeper::survey(const Need& need, const Promises& promises, const std::vector<Kept>& spare,
                                const std::stop_token& stop) {
  Survey found{.needed = need.bytes, .room = room_at(need.folder)};
  if (!need.copy.empty()) found.needed = found.copy_bytes = measure(need.original, stop).copied;
  int64_t promised = 0;
  for (const auto& [launch, promise] : promises) promised += promise.bytes;
  // Most disks have room by far, and then nothing more is walked.
  if (found.needed + promised <= found.room) return found;

  if (!need.copy.empty()) {
    const DiskUse old = measure(need.copy, stop);
    found.needed -= std::min(old.taken, old.copied);
    // A copy that adds nothing needs no room.
    if (found.needed <= 0) return {.copy_bytes = found.copy_bytes};
  }
  int64_t owed = 0;
  for (const auto& [launch, promise] : promises) {
    const int64_t left = promise.bytes - measure(promise.path, stop).copied;
    if (left <= 0) found.kept_promises.push_back(launch);
    owed += std::max<int64_t>(left, 0);
  }
  found.room = room_at(need.folder) - owed;
  for (const Kept& kept : spare) {
    if (found.room >= found.needed) break;
    found.room += measure(kept.path, stop).taken;
    found.victims.push_back(kept);
  }
  return found;
}

void Sweeper::surveyed(Survey found) {
  is_busy_ = false;
  working_.run_soon();
  for (const wire::LaunchId& launch : found.kept_promises) promises_.erase(launch);
  const Need& need = requests_.front().need;
  const bool fits = found.room >= found.needed;
  if (!found.victims.empty() && (fits || need.takes_what_there_is)) {
    // A launch may have come to use one meanwhile. The request stays first, and is surveyed again.
    const std::vector<Kept> spare = spare_for(need);
    std::erase_if(found.victims,
                  [&](const Kept& kept) { return std::ranges::count(spare, kept.key(), &Kept::key) == 0; });
    return remove(std::move(found.victims));
  }
  if (fits && !need.copy.empty()) promises_[need.launch] = {need.copy, found.copy_bytes};
  const Done done = std::move(requests_.front().done);
  requests_.pop_front();
  if (fits) return done({});
  constexpr int64_t kMegabyte = 1'000'000;
  done(Error{cat("it needs ", (found.needed / kMegabyte) + 1, " MB more, and the node's disk can spare ",
                 std::max<int64_t>(found.room, 0) / kMegabyte, " MB")});
}

void Sweeper::remove(std::vector<Kept> victims) {
  // A build loses its name at once, so that no launch finds half of one.
  std::erase_if(victims, [this](const Kept& kept) {
    if (kept.kind != Kept::Kind::build && kept.kind != Kept::Kind::part) return false;
    log::info("removing ", kept.path, ", which is not in use");
    builds_.stop_fetches([&](const std::string& hash) { return hash == kept.build; });
    if (!trash_.discard(kept.path)) passed_over_.insert(kept.key());
    return true;
  });
  for (const Kept& kept : victims) passed_over_.insert(kept.key());
  is_busy_ = true;
  trash_.then([this, loop = &loop_, victims = std::move(victims)](const std::stop_token& stop) {
    for (const Kept& kept : victims) {
      const Result<> cleared = clear_kept(kept, stop);
      if (!cleared && !stop.stop_requested()) log::warn("keeping ", kept.path, ": ", cleared.error().message);
    }
    loop->post([this] {
      is_busy_ = false;
      work();
    });
  });
}

}  // namespace fleet::node
