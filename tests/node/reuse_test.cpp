// How long a node keeps what it may need again, and what goes first.

#include <gtest/gtest.h>

#include "base/text.h"
#include "node/core/reuse.h"

namespace fleet::node {

namespace {

constexpr Time kFirstSweep(1000h);

Kept kept_of(Kept::Kind kind, const std::string& build, const std::string& slot = "") {
  constexpr std::array kNames = {"data", "part", "copy", "build", "launch"};
  return {.kind = kind, .path = cat(kNames[static_cast<size_t>(kind)], ":", build, slot), .build = build, .slot = slot};
}

Kept launch_folder(int number, Kept::Kind kind = Kept::Kind::launch) {
  return {.kind = kind,
          .path = cat(kind == Kept::Kind::launch ? "launch:" : "data:", number),
          .launch = wire::LaunchId(cat(number)),
          .modified_at = Time(Seconds(number))};
}

std::string paths_of(const std::vector<Kept>& all) {
  std::string paths;
  for (const Kept& one : all) paths += cat(paths.empty() ? "" : " ", one.path);
  return paths;
}

std::vector<Kept> files_of(const std::string& build) {
  return {kept_of(Kept::Kind::part, build), kept_of(Kept::Kind::copy, build, "1"), kept_of(Kept::Kind::build, build)};
}

TEST(Reuse, ABuildThatItsControllerGivesUpEndsAtOnceWithItsPartAndCopy) {
  Reuse reuse;
  reuse.want({"a"});
  EXPECT_EQ(reuse.judge(files_of("a"), {}, kFirstSweep).next_end, kNever);
  reuse.want({});
  EXPECT_EQ(paths_of(reuse.judge(files_of("a"), {}, kFirstSweep).ended), "part:a copy:a1 build:a");
}

TEST(Reuse, ABuildThatANewControllerDoesNotKnowIsKeptForADay) {
  Reuse reuse;
  reuse.want({"a"});
  reuse.controller_connected();
  reuse.want({});
  EXPECT_EQ(reuse.judge(files_of("a"), {}, kFirstSweep).next_end, kFirstSweep + 24h);
  reuse.want({"b"});
  EXPECT_TRUE(reuse.judge(files_of("a"), {}, kFirstSweep + 24h - 1ms).ended.empty());
  EXPECT_EQ(reuse.judge(files_of("a"), {}, kFirstSweep + 24h).ended.size(), 3U);
}

TEST(Reuse, ABuildThatIsWantedAgainHasNoEnd) {
  Reuse reuse;
  reuse.want({"a"});
  reuse.want({});
  reuse.want({"a"});
  EXPECT_EQ(reuse.judge(files_of("a"), {}, kFirstSweep).spare.size(), 3U);
  EXPECT_EQ(reuse.judge(files_of("a"), {}, kFirstSweep + 1000h).spare.size(), 3U);
}

TEST(Reuse, NoBuildEndsBeforeAControllerHasSpoken) {
  Reuse reuse;
  EXPECT_EQ(reuse.judge(files_of("a"), {}, kFirstSweep).next_end, kNever);
}

TEST(Reuse, WhatIsInUseNeitherEndsNorGivesWay) {
  Reuse reuse;
  reuse.want({"a", "b"});
  reuse.want({});
  State state;
  state.occupants["1"] = {.id = wire::LaunchId("7"), .slot = "1", .build = "a", .process = ProcessId()};
  state.occupants["2"] = {.slot = "2", .build = "a", .has_copy = false, .process = ProcessId()};
  std::vector<Kept> found = files_of("a");
  found.insert(found.end(), {launch_folder(7), launch_folder(7, Kept::Kind::data), kept_of(Kept::Kind::copy, "a", "2"),
                             kept_of(Kept::Kind::part, "b")});
  found.back().is_being_written = true;
  const Reuse::Verdict verdict = reuse.judge(found, state, kFirstSweep);
  EXPECT_EQ(paths_of(verdict.ended), "copy:a2");
  EXPECT_EQ(paths_of(verdict.spare), "");
}

TEST(Reuse, TheLastTenLaunchesAreKeptForAWeek) {
  Reuse reuse;
  std::vector<Kept> found;
  for (int number = 12; number > 0; --number) found.push_back(launch_folder(number));
  const Reuse::Verdict verdict = reuse.judge(found, {}, kFirstSweep);
  EXPECT_EQ(paths_of(verdict.ended), "launch:1 launch:2");
  EXPECT_EQ(verdict.next_end, kFirstSweep + (7 * 24h));
  EXPECT_EQ(reuse.judge(found, {}, verdict.next_end).ended.size(), 12U);
}

TEST(Reuse, DataGivesWayFirstThenWhatIsNotWantedAndLogsLast) {
  Reuse reuse;
  reuse.want({"a"});
  std::vector<Kept> found = files_of("a");
  found.insert(found.begin(), {launch_folder(1), kept_of(Kept::Kind::build, "b"), launch_folder(2, Kept::Kind::data),
                               launch_folder(1, Kept::Kind::data), kept_of(Kept::Kind::copy, "", "2")});
  EXPECT_EQ(paths_of(reuse.judge(found, {}, kFirstSweep).spare),
            "data:1 data:2 copy:2 build:b part:a copy:a1 build:a launch:1");
}

}  // namespace

}  // namespace fleet::node
