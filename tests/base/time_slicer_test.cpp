#include "base/time_slicer.h"

#include <gtest/gtest.h>
#include <numeric>

namespace fleet {

namespace {

// Its time passes only in the work itself, and it turns only when told to.
struct HandTurnedLoop final : Scheduler {
  Time now() const override { return time; }
  void post(Task /*task*/) override { FAIL() << "nothing here posts"; }
  void wake_by(Time /*time*/) override {}
  void turn() { run_due(); }

  Time time;
};

TEST(TimeSlicer, AShortJobIsDoneAtOnce) {
  HandTurnedLoop loop;
  int sum = 0;
  int done = 0;
  TimeSlicer slicer(loop);
  slicer.for_each(std::vector{1, 2, 3}, [&](int item) { sum += item; }, [&] { ++done; });
  slicer.for_each(std::vector<int>(), [&](int item) { sum += item; }, [&] { ++done; });
  EXPECT_EQ(sum, 6);
  EXPECT_EQ(done, 2);
}

TEST(TimeSlicer, LongJobsShareOneSliceOfEachTurnAndAllFinish) {
  HandTurnedLoop loop;
  TimeSlicer slicer(loop);
  std::vector<int> items(21);
  std::iota(items.begin(), items.end(), 0);
  std::vector<std::vector<int>> seen(3);
  size_t done = 0;
  for (std::vector<int>& own : seen) {
    const auto visit = [&](int item) {
      own.push_back(item);
      loop.time += 1ms;
    };
    slicer.for_each(items, visit, [&] { ++done; });
  }
  for (int turn = 0; turn < 30; ++turn) {
    const Time before = loop.time;
    loop.turn();
    EXPECT_LE(loop.time - before, 2ms);
    EXPECT_LE(seen.front().size() - seen.back().size(), 2U);
  }
  EXPECT_EQ(done, seen.size());
  EXPECT_EQ(seen, std::vector(3, items));
}

}  // namespace

}  // namespace fleet
