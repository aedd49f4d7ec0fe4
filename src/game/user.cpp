#include "game/user.h"

#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>
#include <array>
#include <filesystem>

#include "base/text.h"
#include "io/process.h"

namespace fleet::game {

namespace {

void set_variable(process::Command& command, std::string_view name, std::string_view value) {
  std::erase_if(command.environment, [&](const std::string& entry) { return entry.starts_with(cat(name, "=")); });
  command.environment.push_back(cat(name, "=", value));
}

bool may_write_to(const std::string& folder, int64_t uid, int64_t gid) {
  struct stat facts{};
  if (stat(folder.c_str(), &facts) != 0) return false;
  return (facts.st_mode & (facts.st_uid == uid ? S_IWUSR : facts.st_gid == gid ? S_IWGRP : S_IWOTH)) != 0;
}

}  // namespace

void adopt_user(process::Command& command) {
  if (!command.uid || *command.uid == getuid()) return;
  const int64_t uid = *command.uid;
  passwd entry{};
  passwd* user = nullptr;
  std::array<char, 4096> texts{};
  getpwuid_r(static_cast<uid_t>(uid), &entry, texts.data(), texts.size(), &user);
  for (const char* name : {"USER", "LOGNAME"}) set_variable(command, name, user != nullptr ? user->pw_name : cat(uid));

  // A HOME that the image has set up for the game is kept.
  if (may_write_to(io::environment("HOME"), uid, command.gid.value_or(uid))) return;
  std::error_code ignored;
  const bool has_home = user != nullptr && std::filesystem::is_directory(user->pw_dir, ignored);
  const std::filesystem::path home = has_home                 ? user->pw_dir
                                     : command.folder.empty() ? std::filesystem::current_path(ignored)
                                                              : std::filesystem::absolute(command.folder, ignored);
  set_variable(command, "HOME", home.native());
}

}  // namespace fleet::game
