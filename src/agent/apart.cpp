#include "agent/apart.h"

#include <grp.h>
#include <sys/prctl.h>
#include <unistd.h>
#include <filesystem>

#include "io/process.h"
#include "process/launch_folder.h"
#include "recycle/remove.h"

namespace fleet::agent {

Result<> load_launch_environment() {
  const std::string path = io::environment(process::LaunchFolder::kEnvironmentVariable);
  if (path.empty()) return {};
  const auto entries = process::LaunchFolder(path).take_environment();
  if (!entries) return entries.error();

  unsetenv(process::LaunchFolder::kEnvironmentVariable);
  for (const std::string_view entry : split(*entries, '\0')) {
    const size_t equals = entry.find('=');
    if (equals == std::string_view::npos) continue;
    setenv(std::string(entry.substr(0, equals)).c_str(), std::string(entry.substr(equals + 1)).c_str(), 1);
  }
  return {};
}

Result<> give_up_root(const Flags& flags) {
  if (flags.run_as.empty()) return {};
  std::vector<uid_t> ids;
  for (const std::string_view text : split(flags.run_as, ':')) {
    const auto id = cli::read_number("--run-as", std::string(text), 0, UINT32_MAX - 1);
    if (!id) return id.error();
    ids.push_back(static_cast<uid_t>(*id));
  }
  if (ids.size() != 3) return Error{"--run-as must be AGENT:UID:GID"};

  const auto [own, uid, gid] = std::tuple(ids[0], ids[1], ids[2]);
  const process::LaunchFolder folder(flags.launch_dir);
  if (!flags.launch_dir.empty()) folder.give_to_agent(folder.log());  // So that it can be rotated.
  const bool done = setgroups(1, &gid) == 0 && setresgid(own, gid, own) == 0 && setresuid(own, uid, own) == 0 &&
                    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
  if (!done) return io::system_error("cannot become user ", cat(uid));
  // Root has brought us to this folder, perhaps past one that is closed to the game.
  if (std::error_code error; chdir(std::filesystem::current_path(error).c_str()) != 0) {
    return io::system_error("user ", cat(uid), " cannot reach the game's folder");
  }
  if (flags.has_own_user()) umask(S_IRWXG | S_IRWXO);  // What it writes elsewhere is no neighbour's to read either.
  return {};
}

void give_up_games_user() {
  if (getuid() == geteuid()) return;
  std::ignore = setresgid(getgid(), getgid(), getgid());
  std::ignore = setresuid(getuid(), getuid(), getuid());
}

void empty_shared_memory() {
  const auto folder = io::Folder::open("/dev/shm");
  const auto entries = folder ? folder->list() : folder.error();
  if (!entries) return;
  for (const io::Entry& entry : *entries) {
    if (entry.facts.stx_uid == geteuid()) std::ignore = recycle::remove(*folder, entry, {});
  }
}

}  // namespace fleet::agent
