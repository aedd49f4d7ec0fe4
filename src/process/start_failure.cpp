#include "process/start_failure.h"

#include <fcntl.h>
#include <unistd.h>
#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "io/fd.h"

namespace fleet::process {

std::string explain_start_failure(const Command& command, const std::string& program, int number) {
  if (number != ENOENT && number != ENOEXEC) return "";
  if (!command.folder.empty() && access(command.folder.c_str(), F_OK) != 0) return "that folder does not exist";

  const io::Fd file(open((std::filesystem::path(command.folder) / program).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file) return "";
  std::string head(256, '\0');
  head.resize(std::max<ssize_t>(read(file.get(), head.data(), head.size()), 0));
  const std::string_view line = std::string_view(head).substr(0, head.find('\n'));

  if (line.starts_with("\177ELF")) {
    return number == ENOENT ? "its loader is missing: it needs another C library, or 32-bit support"
                            : "it was built for another processor";
  }
  if (line.starts_with("\xEF\xBB\xBF#!")) return "a byte order mark stands before its #! line; save it without one";
  if (!line.starts_with("#!")) return "it is neither a Linux program nor a script that begins with #!";
  if (line.ends_with('\r')) return "its first line ends in CR LF; save it with Unix line endings";
  return cat("its interpreter ", split(trim(line.substr(2)), ' ').front(), " cannot be run");
}

}  // namespace fleet::process
