// The ring that holds a match's log, the names of cores, and which files Discovery lets go.

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <filesystem>

#include "base/text.h"
#include "evidence/core_file.h"
#include "evidence/log_ring.h"
#include "service/files/evidence_census.h"

namespace fleet::evidence {

namespace {

std::string contents_of(const LogRing& ring, uint64_t from) {
  const io::Fd file(memfd_create("log", MFD_CLOEXEC));
  EXPECT_TRUE(ring.copy(ring.first_whole_line(from), file.get()));
  return *io::read_file(cat("/proc/self/fd/", file.get()));
}

TEST(LogRing, HasTheLastWholeLinesThatFit) {
  constexpr size_t kCapacity = 1000;
  constexpr size_t kLongestLine = 101;
  for (uint64_t seed = 1; seed <= 20; ++seed) {
    Random random(seed);
    LogRing ring(std::filesystem::temp_directory_path(), kCapacity);
    std::string written;
    uint64_t from = 0;
    for (int step = 0; step < 100; ++step) {
      std::string lines;
      for (int64_t left = random.between(1, 30); left > 0; --left) {
        lines += cat("<", std::string(random.between(0, kLongestLine - 2), static_cast<char>('a' + (step % 26))), "\n");
      }
      if (random.one_in(10)) ring.clear();
      if (random.one_in(5) || contents_of(ring, from).empty()) from = ring.end();
      ring.append(lines);
      written += lines;
      const std::string kept = contents_of(ring, from);
      ASSERT_TRUE(written.ends_with(kept) && kept.starts_with('<')) << "seed " << seed;
      ASSERT_GE(kept.size(), std::min(written.size() - from, kCapacity - kLongestLine)) << "seed " << seed;
    }
  }
}

TEST(LogRing, ForgetsWhatItCannotWrite) {
  LogRing ring("/proc/no-such-folder", 1000);
  ring.append("a line\n");
  EXPECT_EQ(ring.first_whole_line(0), ring.end());
}

TEST(CorePattern, BecomesAGlob) {
  EXPECT_EQ(glob_of_core_pattern("core"), "core");
  EXPECT_EQ(glob_of_core_pattern("/var//crash/core.%e.%p%t"), "var/crash/core.*.*");
  EXPECT_EQ(glob_of_core_pattern("[a]*%"), "?a]?*");
}

struct Census {
  std::string add(char id, std::string_view kind, int part, int64_t megabytes, Millis written_at) {
    const std::string name = cat(std::string(64, id), ".", kind, ".", part);
    census.add({name, megabytes << 20, Time(written_at)});
    return name;
  }

  files::EvidenceCensus census;
};

TEST(EvidenceCensus, AFileIsAsOldAsItsNewestPart) {
  Census all;
  const std::vector old = {all.add('a', "log", 0, 1, 1h), all.add('a', "log", 1, 1, 2h)};
  all.add('b', "core", 0, 1, 1h);
  all.add('b', "core", 1, 1, 4h);
  EXPECT_EQ(all.census.to_remove(Time(3h), INT64_MAX), old);
}

TEST(EvidenceCensus, CoresDoNotPushOutLogs) {
  Census all;
  all.add('a', "log", 0, 1, 1h);
  const std::vector oldest_core = {all.add('b', "core", 0, 5, 2h)};
  all.add('c', "core", 0, 5, 3h);
  EXPECT_EQ(all.census.to_remove(Time(), 10 << 20), oldest_core);
}

}  // namespace

}  // namespace fleet::evidence
