// The rules by which pushes and sweeps keep out of each other's way.

#include <gtest/gtest.h>

#include "base/text.h"
#include "service/files/policy.h"
#include "wire/blobs.h"

namespace fleet::files {

namespace {

using Blobs = std::set<std::string>;

// Pushes and sweeps that each take one step at a time, and may be paused for any length of time between two.
class FilesWorld {
 public:
  explicit FilesWorld(uint64_t seed) : random_(seed) {}

  void step() {
    now_ += Millis(random_.between(0, 4000));
    switch (random_.between(0, 7)) {
      case 0: return begin_push();
      case 1: return deploy();
      case 2: return start_sweep();
      case 3: return remove_one();
      default: return go_on_pushing();
    }
  }

  void check() const {
    for (const auto& [id, build] : builds_) {
      for (const std::string& blob : needs_.at(id)) ASSERT_TRUE(stored_.contains(blob)) << id << " has lost " << blob;
    }
    for (const std::string& id : in_revisions_) ASSERT_TRUE(builds_.contains(id));
  }

  void settle() {
    now_ += 24h;
    start_sweep();
    while (!sweeps_.empty()) remove_one();
  }

  Blobs needed() const {
    Blobs all;
    for (const auto& [id, build] : builds_) all.insert(needs_.at(id).begin(), needs_.at(id).end());
    return all;
  }
  const Blobs& stored() const { return stored_; }
  size_t finished() const { return needs_.size(); }

 private:
  struct Push {
    std::string id;
    int64_t generation = 0;
    Blobs blobs;
  };
  struct Sweep {
    int64_t generation = 0;
    Blobs needed;
  };

  template <typename Range>
  auto any_of(Range& range) {
    return std::next(range.begin(), random_.between(0, std::ssize(range) - 1));
  }

  void begin_push() {
    if (!random_.one_in(4)) return;
    Push push{random_.uuid(), space_.generation};
    ASSERT_TRUE(policy_.begin_push(space_, push.id, now_));
    for (const std::string& blob : needed()) {
      if (random_.one_in(2)) push.blobs.insert(blob);
    }
    pushes_.push_back(push);
  }

  // There are few contents, so that pushes often write what a sweep is removing under an older name.
  void go_on_pushing() {
    if (pushes_.empty()) return;
    const auto push = any_of(pushes_);
    const bool is_admitted = static_cast<bool>(policy_.admit(space_, push->id, 1, now_));
    if (is_admitted && !random_.one_in(3)) {
      const std::string blob = wire::blob_name(push->generation, std::string(64, "abc"[random_.between(0, 2)]));
      stored_.insert(*push->blobs.insert(blob).first);
      return;
    }
    if (is_admitted && !random_.one_in(4)) {
      end_pushes(space_, push->id);
      builds_[push->id] = {.used_at = now_};
      needs_[push->id] = push->blobs;
    }
    pushes_.erase(push);
  }

  void deploy() {
    if (builds_.empty()) return;
    in_revisions_.insert(any_of(builds_)->first);
    if (in_revisions_.size() > 2) in_revisions_.erase(any_of(in_revisions_));
  }

  void start_sweep() {
    const auto unused = policy_.plan_sweep(space_, builds_, in_revisions_, now_);
    if (!unused) return;
    for (const std::string& id : *unused) builds_.erase(id);
    begin_sweep(space_, now_);
    sweeps_.push_back({space_.generation, needed()});
  }

  void remove_one() {
    if (sweeps_.empty()) return;
    const auto sweep = any_of(sweeps_);
    const auto garbage = std::ranges::find_if(
        stored_, [&](const std::string& blob) { return is_garbage(blob, sweep->generation, sweep->needed); });
    if (garbage != stored_.end()) return static_cast<void>(stored_.erase(garbage));
    if (sweep->generation == space_.generation) space_.is_being_swept = false;
    sweeps_.erase(sweep);
  }

  const Policy policy_{.keep_unused = 20s};
  Random random_;
  Time now_{1000h};
  Space space_;
  PushedBuilds builds_;
  std::map<std::string, Blobs> needs_;
  std::set<std::string> in_revisions_;
  Blobs stored_;
  std::vector<Push> pushes_;
  std::vector<Sweep> sweeps_;
};

TEST(FilesPolicy, NoBuildLosesABlobAndNoGarbageStaysHoweverPushesAndSweepsArePaused) {
  size_t finished = 0;
  for (uint64_t seed = 1; seed <= 200; ++seed) {
    SCOPED_TRACE(seed);
    FilesWorld world(seed);
    for (int steps = 0; steps < 400 && !HasFatalFailure(); ++steps) {
      world.step();
      world.check();
    }
    world.settle();
    ASSERT_EQ(world.stored(), world.needed());
    finished += world.finished();
  }
  EXPECT_GT(finished, size_t{1000});
}

TEST(FilesPolicy, NoSweepBeginsWhileAPushIsHeardFrom) {
  const Policy policy;
  const Time start(1000h);
  const PushedBuilds unused = {{"old", {}}};
  Space space;
  ASSERT_TRUE(policy.begin_push(space, "slow", start));
  ASSERT_TRUE(policy.admit(space, "slow", 1, start + 59min));
  EXPECT_FALSE(policy.plan_sweep(space, unused, {}, start + 118min));
  EXPECT_EQ(policy.plan_sweep(space, unused, {}, start + 119min), std::vector<std::string>{"old"});
}

TEST(FilesPolicy, ACancelledPushDoesNotKeepAFullQuotaFull) {
  const Policy policy{.quota_bytes = 100};
  const Time start(1000h);
  Space space;
  ASSERT_TRUE(policy.begin_push(space, "cancelled", start));
  ASSERT_TRUE(policy.admit(space, "cancelled", 90, start));
  EXPECT_FALSE(policy.plan_sweep(space, {}, {}, start + 1min));
  EXPECT_TRUE(policy.plan_sweep(space, {}, {}, start + 2min));
}

TEST(FilesPolicy, ASweepLeavesWhatIsNoBlob) {
  const std::string blob = wire::blob_name(1, std::string(64, 'a'));
  EXPECT_FALSE(is_garbage("README", 2, {}));
  EXPECT_TRUE(is_garbage(blob + ".123", 2, {blob}));
}

}  // namespace

}  // namespace fleet::files
