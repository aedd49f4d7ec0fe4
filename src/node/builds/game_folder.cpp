#include "node/builds/game_folder.h"

#include <filesystem>

#include "base/text.h"
#include "node/builds/progress.h"

namespace fleet::node {

namespace {

namespace fs = std::filesystem;
using Kind = wire::Build::Kind;

// Empty unless the command names a file of a build that its studio has packed or pushed.
fs::path program_of(const wire::ServerTemplate& server_template) {
  const Kind kind = server_template.build.kind();
  if (kind != Kind::archive && kind != Kind::folder) return {};
  const std::string& program = server_template.command.front();
  const bool is_relative = !program.starts_with('/') && program.find('/') != std::string::npos;
  return is_relative && program.find('{') == std::string::npos ? program : "";
}

bool has(const fs::path& folder, const fs::path& name) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(folder / name, ignored));
}

}  // namespace

std::string game_folder_in(const std::string& fetched, const wire::ServerTemplate& server_template) {
  std::string files = server_template.build.kind() == Kind::archive ? fetched : fetched + kFilesName;
  const fs::path program = program_of(server_template);
  if (program.empty() || has(files, program)) return files;

  std::vector<fs::path> folders;  // A readme, or the archive that a zip held, may lie beside it.
  std::error_code error;
  for (fs::directory_iterator entry(files, error); !error && entry != end(entry); entry.increment(error)) {
    if (!entry->is_symlink(error) && entry->is_directory(error)) folders.push_back(entry->path());
  }
  return folders.size() == 1 && has(folders.front(), program) ? folders.front().native() : files;
}

Result<> check_command_is_in(const std::string& game_folder, const wire::ServerTemplate& server_template) {
  constexpr int kMaxLooks = 20'000;  // It runs on the loop.
  const fs::path program = program_of(server_template);
  if (program.empty() || has(game_folder, program)) return {};
  const std::string name = lower(program.filename().native());
  std::error_code error;
  fs::recursive_directory_iterator entry(game_folder, error);
  for (int looks = 0; !error && entry != end(entry) && looks < kMaxLooks; ++looks, entry.increment(error)) {
    if (lower(entry->path().filename().native()) != name || !entry->is_regular_file(error)) continue;
    return Error{printable(cat("the build has no ", program.native(), ", but it has ./",
                               entry->path().lexically_relative(game_folder).native(), ": write that in command"))};
  }
  return {};
}

}  // namespace fleet::node
