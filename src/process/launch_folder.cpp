#include "process/launch_folder.h"

#include <unistd.h>

#include "base/text.h"
#include "io/fd.h"

namespace fleet::process {

void LaunchFolder::ask_to_leave() const { std::ignore = io::replace_file(path_ + "/leave", ""); }
bool LaunchFolder::is_asked_to_leave() const { return access((path_ + "/leave").c_str(), F_OK) == 0; }

void LaunchFolder::write_exit(int status) const { std::ignore = io::replace_file(path_ + "/exit", cat(status)); }

std::optional<int> LaunchFolder::exit() const {
  const auto text = io::read_file(path_ + "/exit");
  const auto status = text ? parse_integer(*text) : std::nullopt;
  return status ? std::optional(static_cast<int>(*status)) : std::nullopt;
}

}  // namespace fleet::process
