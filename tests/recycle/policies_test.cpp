// The deleting policies, over random trees inside a temporary folder.

#include <fcntl.h>
#include <gtest/gtest.h>

#include <linux/capability.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <algorithm>
#include <array>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <thread>

#include "base/text.h"
#include "io/fd.h"
#include "io/process.h"
#include "recycle/reinstall.h"
#include "recycle/remove.h"

namespace fleet::recycle {

namespace {

namespace fs = std::filesystem;

using Snapshot = std::map<std::string, std::string>;

Snapshot snapshot(const fs::path& top) {
  Snapshot all;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(top)) {
    const fs::file_status status = entry.symlink_status();
    const std::string content = fs::is_symlink(status)        ? fs::read_symlink(entry).native()
                                : fs::is_regular_file(status) ? *io::read_file(entry.path())
                                                              : "";
    all[entry.path().lexically_relative(top)] =
        cat(static_cast<int>(status.type()), " ", static_cast<int>(status.permissions()), " ", content);
  }
  return all;
}

// Root would sail through the read-only folders that stop everyone else.
void obey_permissions(bool obey) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> data{};
  syscall(SYS_capget, &header, data.data());
  constexpr uint32_t kOverrides = (1U << CAP_DAC_OVERRIDE) | (1U << CAP_DAC_READ_SEARCH);
  data[0].effective = obey ? data[0].permitted & ~kOverrides : data[0].permitted;
  syscall(SYS_capset, &header, data.data());
}

template <typename Policy>
std::string outcome_of(const Policy& policy) {
  obey_permissions(true);
  const Result<> outcome = policy();
  obey_permissions(false);
  return outcome ? "" : outcome.error().message;
}

struct Trees : ::testing::Test {
  const fs::path top = fs::temp_directory_path() / cat("fleet-test-", io::random_seed() >> 1);
  const fs::path root = top / "root";
  const fs::path image = top / "image";
  const fs::path outside = top / "outside";
  Random random{0};

  void TearDown() override { clear(); }
  void clear() const {
    if (fs::exists(top)) std::ignore = reset_paths(top, {"root", "image", "outside"});
    fs::remove_all(top);
  }

  void begin(uint64_t seed) {
    clear();
    random = Random(seed);
    for (const fs::path& folder : {root, image, outside / "a"}) fs::create_directories(folder);
    std::ofstream(outside / "a" / "precious") << "precious";
    std::ofstream(image / "game") << "game";
  }

  // Adds to what is there, and changes some of it.
  void grow(const fs::path& folder, int depth, bool as_a_match_would) {
    constexpr std::array kNames = {"a", "b", ".hidden", "with space", "new\nline", "-rf", "\xff\xfe", "...", "*"};
    for (int64_t count = random.between(1, 5); count > 0; --count) {
      const fs::path path = folder / kNames[random.next() % kNames.size()];
      const fs::file_status present = fs::symlink_status(path);
      if (fs::exists(present) && (!fs::is_directory(present) || random.one_in(4))) {
        if (fs::is_regular_file(present) && fs::hard_link_count(path) == 1 && random.one_in(2)) {
          overwrite_unseen(path);
          continue;
        }
        std::ignore = reset_paths(folder, {path.filename()});
        fs::remove(path);
      }
      add(path, fs::exists(fs::symlink_status(path)) ? 0 : random.between(0, as_a_match_would ? 8 : 5), depth,
          as_a_match_would);
    }
  }

  // The same size and the same modification time.
  void overwrite_unseen(const fs::path& file) {
    const auto modified = fs::last_write_time(file);
    std::fstream(file) << random.between(1000, 9999);
    fs::last_write_time(file, modified);
  }

  void add(const fs::path& path, int64_t kind, int depth, bool as_a_match_would) {
    const std::array<fs::path, 6> targets = {outside, outside / "a" / "precious", "..", "a", "nowhere", image};
    if (kind <= 1) {
      fs::create_directory(path);
      fs::permissions(path, fs::perms::owner_all);
      if (depth > 0) grow(path, depth - 1, as_a_match_would);
      fs::permissions(path, static_cast<fs::perms>(std::array{
                                0755, 0555, as_a_match_would && geteuid() == 0 ? 0 : 0700}[random.next() % 3]));
    } else if (kind <= 4) {
      std::ofstream(path) << random.between(1000, 1002);
      fs::permissions(path, static_cast<fs::perms>(std::array{0644, 0755, 0444}[random.next() % 3]));
    } else if (kind <= 6) {
      fs::create_symlink(targets[random.next() % targets.size()], path);
    } else if (kind == 7) {
      fs::create_hard_link(outside / "a" / "precious", path);
    } else {
      mkfifo(path.c_str(), 0644);
    }
  }

  static void nest(const fs::path& folder, int depth) {
    io::Fd at(open(folder.c_str(), O_RDONLY));
    for (; depth > 0; --depth) {
      mkdirat(at.get(), "deeper", 0755);
      at = io::Fd(openat(at.get(), "deeper", O_RDONLY));
    }
  }
};

TEST_F(Trees, ResetPathsEmptiesTheListedFoldersAndTouchesNothingElse) {
  const std::vector<std::string> listed = {"a", "b/a", "with space/b"};
  for (uint64_t seed = 0; seed < 300; ++seed) {
    begin(seed);
    for (int round = 0; round < 3; ++round) grow(root, 3, true);
    for (const char* parent : {"b", "with space"}) {
      if (fs::is_directory(fs::symlink_status(root / parent))) fs::permissions(root / parent, fs::perms::owner_all);
    }
    Snapshot expected = snapshot(top);
    std::erase_if(expected, [&](const auto& entry) {
      return std::ranges::any_of(
          listed, [&](const std::string& path) { return entry.first.starts_with(cat("root/", path, "/")); });
    });
    ASSERT_EQ(outcome_of([&] { return reset_paths(root, listed); }), "") << "seed " << seed;
    ASSERT_EQ(snapshot(top), expected) << "seed " << seed;
  }
}

TEST_F(Trees, AfterEachReinstallTheRootEqualsTheImageAndNothingElseHasChanged) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    begin(seed);
    for (int round = 0; round < 2; ++round) grow(image, 3, false);
    const std::pair before{snapshot(image), snapshot(outside)};
    Reinstaller reinstaller;
    for (int match = 0; match < 4; ++match) {
      grow(root, 3, true);
      ASSERT_EQ(outcome_of([&] { return reinstaller.run(image, root); }), "") << "seed " << seed;
      ASSERT_EQ(snapshot(root), before.first) << "seed " << seed;
      ASSERT_EQ(std::pair(snapshot(image), snapshot(outside)), before) << "seed " << seed;
    }
  }
}

TEST_F(Trees, ReinstallCopiesOnlyWhatDiffersAndNeverFromAnEmptyImage) {
  begin(0);
  ASSERT_TRUE(Reinstaller().run(image, root));
  const io::Fd kept(open((root / "game").c_str(), O_RDONLY));
  ASSERT_TRUE(Reinstaller().run(image, root));
  fs::remove(image / "game");
  EXPECT_EQ(Reinstaller().run(image, root).error().code.str(), "reinstall_requires_image_source");
  struct stat facts{};
  fstat(kept.get(), &facts);
  EXPECT_EQ(facts.st_nlink, 1);
}

TEST_F(Trees, NestingFarBeyondAnyPathOrDescriptorLimitIsRemoved) {
  begin(0);
  nest(root, 5000);
  ASSERT_TRUE(reset_paths(top, {"root"}));
  EXPECT_TRUE(fs::is_empty(root));
  nest(image, 150);
  nest(root, 5000);
  ASSERT_TRUE(Reinstaller().run(image, root));
  EXPECT_EQ(snapshot(root), snapshot(image));
}

TEST_F(Trees, AFolderSwappedForALinkMeanwhileLeadsNowhere) {
  begin(0);
  const Snapshot before = snapshot(outside);
  const fs::path saves = root / "saves";
  std::atomic<bool> done = false;
  std::thread swapper([&] {
    while (!done) {
      std::error_code ignored;
      fs::create_directory(saves / "real", ignored);
      fs::create_symlink(outside, saves / "link", ignored);
      for (int swap = 0; swap < 20; ++swap) {
        renameat2(AT_FDCWD, (saves / "real").c_str(), AT_FDCWD, (saves / "link").c_str(), RENAME_EXCHANGE);
      }
    }
  });
  fs::create_directory(saves);
  for (int round = 0; round < 20'000; ++round) std::ignore = reset_paths(root, {"saves", "saves/real/a"});
  done = true;
  swapper.join();
  EXPECT_EQ(snapshot(outside), before);
}

TEST_F(Trees, NoMountPointIsCrossed) {
  begin(0);
  const fs::path volume = root / "saves" / "deep" / "volume";
  fs::create_directories(volume);
  std::ofstream(root / "saves" / "deep" / "match") << "match";
  const Snapshot before = snapshot(outside);
  // In a mount namespace that ends with the thread.
  std::thread([&] {
    ASSERT_TRUE(unshare(CLONE_NEWNS) == 0 && mount("", "/", "", MS_REC | MS_PRIVATE, nullptr) == 0 &&
                mount(outside.c_str(), volume.c_str(), "", MS_BIND, nullptr) == 0)
        << "this test mounts a folder, and so must run as root";
    EXPECT_TRUE(reset_paths(root, {"saves"}) && Reinstaller().run(image, root));
    EXPECT_FALSE(fs::exists(root / "saves" / "deep" / "match"));
    umount(volume.c_str());
  }).join();
  EXPECT_EQ(snapshot(outside), before);
}

}  // namespace

}  // namespace fleet::recycle
