#include "node/overlay.h"

#include <fcntl.h>
#include <mntent.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <csignal>
#include <filesystem>

#include "base/text.h"
#include "io/fd.h"
#include "io/process.h"
#include "node/builds/kept_files.h"
#include "process/output_of.h"

namespace fleet::node {

namespace {

namespace fs = std::filesystem;

// A user namespace in which the owner of the build's files is the game's user. It takes a process to make one.
Result<io::Fd> map_owner_to(const struct stat& build, std::string_view uid, std::string_view gid) {
  const auto child = static_cast<pid_t>(syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, 0, 0, 0, 0));
  if (child < 0) return io::system_error("cannot make a user namespace");
  if (child == 0) {
    syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
    syscall(SYS_ppoll, 0, 0, 0, 0, 0);
    syscall(SYS_exit, 0);
  }
  const auto write = [child](const char* name, const std::string& line) {
    const io::Fd map(open(cat("/proc/", child, "/", name).c_str(), O_WRONLY | O_CLOEXEC));
    return map && io::write_all(map.get(), line);
  };
  const bool is_mapped =
      write("uid_map", cat(build.st_uid, " ", uid, " 1")) && write("gid_map", cat(build.st_gid, " ", gid, " 1"));
  io::Fd users(is_mapped ? open(cat("/proc/", child, "/ns/user").c_str(), O_RDONLY | O_CLOEXEC) : -1);
  Result<io::Fd> outcome = users ? Result<io::Fd>(std::move(users)) : io::system_error("cannot map the game's user");
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  return outcome;
}

// The lower layer shows the build as the game's own, so that it may change any file, as in a copy.
Result<> mount_overlay(const fs::path& copy, const char* build, std::string_view uid, std::string_view gid) {
  const fs::path own = overlay_folder_of(copy);
  std::error_code ignored;
  fs::remove_all(own, ignored);
  struct stat facts{};
  for (const fs::path& folder : {own, own / "lower", own / "work"}) {
    if (mkdir(folder.c_str(), S_IRWXU) != 0) return io::system_error("cannot make ", folder.native());
  }
  if (stat(build, &facts) != 0) return io::system_error("cannot read ", build);
  const auto users = map_owner_to(facts, uid, gid);
  if (!users) return users.error();
  if (unshare(CLONE_NEWNS) != 0 || mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) != 0) {
    return io::system_error("cannot make a mount namespace");
  }

  const io::Fd lower(open_tree(AT_FDCWD, build, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC));
  mount_attr mapped{.attr_set = MOUNT_ATTR_IDMAP | MOUNT_ATTR_RDONLY, .userns_fd = static_cast<uint64_t>(users->get())};
  if (!lower || mount_setattr(lower.get(), "", AT_EMPTY_PATH, &mapped, sizeof mapped) != 0 ||
      move_mount(lower.get(), "", AT_FDCWD, (own / "lower").c_str(), MOVE_MOUNT_F_EMPTY_PATH) != 0) {
    return io::system_error("cannot mount the build for another user");
  }
  // By descriptors, since a path may hold a comma. Without `volatile`, each server's end would wait for the whole disk.
  const io::Fd upper(open(copy.c_str(), O_PATH | O_CLOEXEC));
  const io::Fd work(open((own / "work").c_str(), O_PATH | O_CLOEXEC));
  const std::string options =
      cat("lowerdir=/proc/self/fd/", lower.get(), ",upperdir=/proc/self/fd/", upper.get(), ",workdir=/proc/self/fd/",
          work.get(), ",redirect_dir=on,index=off,metacopy=off,xino=off,volatile");
  if (mount("overlay", copy.c_str(), "overlay", MS_NOSUID | MS_NODEV, options.c_str()) == 0) return {};
  return io::system_error("cannot mount an overlay");
}

}  // namespace

std::vector<std::string> overlay_prefix(const std::string& copy, const std::string& build, const Users& users) {
  return {io::program_beside_us("fleet-node"), std::string(kOverlayFlag), copy, build, cat(users.uid), cat(users.gid)};
}

// An agent makes its folder equal to the build before the first start, so without the overlay it only takes longer.
int run_in_overlay(std::span<char*> words) {
  constexpr size_t kOwnWords = 4;
  if (words.size() < kOwnWords) return 2;
  const Result<> mounted = mount_overlay(words[0], words[1], words[2], words[3]);
  const bool is_trial = words.size() == kOwnWords;
  if (!mounted) io::write_all(STDERR_FILENO, cat(mounted.error().message, is_trial ? "\n" : "; the build is copied\n"));
  if (is_trial) return mounted ? 0 : 1;
  execv(words[kOwnWords], &words[kOwnWords]);
  io::write_all(STDERR_FILENO, io::system_error("cannot start ", words[kOwnWords]).message + "\n");
  return 127;
}

Result<> check_overlays_work(const std::string& state_dir, const Users& users) {
  const std::string slot = state_dir + "/slots/trial";
  std::error_code ignored;
  fs::create_directories(slot + "/game", ignored);
  const auto tried = process::output_of(overlay_prefix(slot + "/game", state_dir + "/builds", users), 2s);
  fs::remove_all(slot, ignored);
  return tried ? Result<>() : tried.error();
}

bool has_mount_in(const std::string& copy) {
  std::error_code ignored;
  const std::string real = fs::weakly_canonical(copy, ignored) / "";
  const std::unique_ptr<FILE, int (*)(FILE*)> table(setmntent("/proc/self/mounts", "re"), endmntent);
  while (const mntent* mount = table ? getmntent(table.get()) : nullptr) {
    if (cat(std::string_view(mount->mnt_dir), "/").starts_with(real)) return true;
  }
  return fs::is_symlink(copy, ignored);  // To another disk, perhaps, which the overlay's own folders are not on.
}

}  // namespace fleet::node
