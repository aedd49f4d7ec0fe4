#include "node/ownership.h"

#include <fcntl.h>
#include <unistd.h>
#include <filesystem>

#include "io/folder.h"
#include "io/log.h"
#include "node/agents/agents.h"
#include "node/builds/kept_files.h"
#include "recycle/reinstall.h"
#include "recycle/remove.h"

namespace fleet::node {

namespace {

namespace fs = std::filesystem;

constexpr mode_t kOpenToAll = 0755;

// A game has had these, so no link is followed. A second name of a file may be of one that is not the game's.
Result<> give_contents(const io::Folder& folder, const Users& users, int depth, const std::stop_token& stop) {
  const auto entries = folder.list();
  if (!entries) return entries.error();
  for (const io::Entry& entry : *entries) {
    if (stop.stop_requested()) return recycle::interrupted();
    if (entry.is_mount_point() || (!entry.is_folder() && entry.facts.stx_nlink > 1)) continue;
    Result<> given;
    if (fchownat(folder.fd(), entry.name.c_str(), static_cast<uid_t>(users.uid), static_cast<gid_t>(users.gid),
                 AT_SYMLINK_NOFOLLOW) != 0) {
      given = io::system_error("cannot give away ", folder.path_of(entry.name));
    } else if (entry.is_folder() && depth >= recycle::Reinstaller::kMaxImageDepth) {
      given = recycle::remove(folder, entry, stop);  // No build is so deep.
    } else if (entry.is_folder()) {
      const auto child = folder.child(entry.name);
      given = child ? give_contents(*child, users, depth + 1, stop) : child.error();
    }
    if (!given) return given;
  }
  return {};
}

Result<> give_contents(const std::string& path, const Users& users, const std::stop_token& stop) {
  const auto folder = io::Folder::open(path);
  return folder ? give_contents(*folder, users, 0, stop) : folder.error();
}

void hide(const std::string& path) {
  struct stat facts{};
  if (stat(path.c_str(), &facts) != 0 || !S_ISREG(facts.st_mode) || (facts.st_mode & S_IRWXO) == 0) return;
  if (chmod(path.c_str(), facts.st_mode & ~mode_t{S_IRWXO}) == 0) {
    return log::info("any game could have read ", path, ", so it is now closed to other users");
  }
  static log::OncePerMinute failures;
  failures.warn(io::now(), io::system_error("any game can read ", path, ", whose mode cannot be changed").message);
}

}  // namespace

Result<> make_if_missing(const std::string& path) {
  std::error_code error;
  fs::create_directories(path, error);
  return error ? io::describe_errno(error.value(), "cannot make " + path) : Result<>();
}

Result<> own_folder(const std::string& path, int64_t uid, int64_t gid, mode_t mode) {
  // An operator may have linked it to another disk. Any other link is of a game that once had the folder above.
  if (struct stat facts{}; lstat(path.c_str(), &facts) == 0 && S_ISLNK(facts.st_mode) && facts.st_uid != 0) {
    return Error{cat(path, " is a link that root has not made: remove it, or run chown -h root on it")};
  }
  if (Result<> made = make_if_missing(path); !made) return made;
  if (chown(path.c_str(), static_cast<uid_t>(uid), static_cast<gid_t>(gid)) == 0 && chmod(path.c_str(), mode) == 0) {
    return {};
  }
  const bool is_unmapped = errno == EINVAL;
  Error error = io::system_error("cannot give ", path, " to user ", cat(std::max(uid, gid)));
  if (is_unmapped) {
    error.message += "; set users.first and users.last in the node's config to ids that its container has";
  }
  return error;
}

Result<> make_games_folder(const std::string& path, const std::optional<Users>& users) {
  return users ? own_folder(path, users->uid, users->gid, kPrivate) : make_if_missing(path);
}

// The agent can add files, and by the sticky bit cannot replace ours.
Result<> make_launch_folder(const std::string& path, const std::optional<Users>& users) {
  return users ? own_folder(path, 0, users->agent, S_ISVTX | S_IRWXG | kPassage) : make_if_missing(path);
}

Result<> give_spool(const std::string& path, const Users& users) {
  Result<> given = own_folder(fs::path(path).parent_path(), 0, 0, kPassage);
  if (given) given = own_folder(path, 0, users.agent, S_IRWXU | S_IRWXG);
  return given ? give_contents(path, users, {}) : given;
}

Result<> give_copy(const std::string& path, const Users& users, const std::stop_token& stop) {
  if (access(path.c_str(), F_OK) != 0) return {};
  Result<> closed = own_folder(fs::path(path).parent_path(), 0, 0, kPassage);
  if (closed) closed = own_folder(path, 0, 0, kPrivate);
  return closed ? give_contents(path, users, stop) : closed;
}

// An earlier node may have unpacked it under a strict umask. The top folder is last, so it tells whether all are done.
void open_build_to_all(const std::string& path, const std::stop_token& stop) {
  struct stat facts{};
  if (stat(path.c_str(), &facts) != 0 || (facts.st_mode & ALLPERMS) == kOpenToAll) return;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(path, error), end; !error && entry != end; entry.increment(error)) {
    if (stop.stop_requested()) return;
    if (fs::is_directory(entry->symlink_status(error))) chmod(entry->path().c_str(), kOpenToAll);
  }
  chmod(path.c_str(), kOpenToAll);
}

void take_back(const std::string& state_dir, const SlotOccupant& ended) {
  const std::string folder = folder_of(state_dir, ended).path();
  if (chown(folder.c_str(), 0, 0) == 0) chmod(folder.c_str(), kPrivate);
  if (!ended.has_copy || launch_of_copy(state_dir, ended.slot) != ended.id) return;
  const std::string copy = copy_path(state_dir, ended.slot);
  if (chown(copy.c_str(), 0, 0) == 0) chmod(copy.c_str(), kPrivate);
}

// Root may enter it for the server, or mount it in its unit, and so must not lead it past a closed folder.
Result<> check_can_read(const Users& users, const std::string& build) {
  const auto identity = io::FileIdentity::of(static_cast<uid_t>(users.uid), static_cast<gid_t>(users.gid));
  if (faccessat(AT_FDCWD, build.c_str(), R_OK | X_OK, AT_EACCESS) == 0) return {};
  return Error{"the server's user cannot read the build's folder: open it, and the folders above it, to all users"};
}

Result<> check_servers_can_reach(const std::string& state_dir) {
  for (fs::path above = state_dir; above.has_relative_path();) {
    above = above.parent_path();
    if (struct stat facts{}; stat(above.c_str(), &facts) == 0 && (facts.st_mode & S_IXOTH) == 0) {
      return Error{cat("each server runs as a user of its own, who cannot pass through ", above.native(),
                       " to the node's --state-dir: choose another, or run chmod o+x on that folder")};
    }
  }
  return {};
}

void hide_secrets_from_servers(const Settings& settings) {
  hide(settings.token_file);
  hide(settings.config_file);
  std::error_code error;
  for (fs::directory_iterator entry(settings.secrets_dir, error), end; !error && entry != end; entry.increment(error)) {
    hide(entry->path());
  }
}

}  // namespace fleet::node
