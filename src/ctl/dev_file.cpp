#include "ctl/dev_file.h"

#include <fcntl.h>
#include <unistd.h>
#include <filesystem>

#include "io/fd.h"
#include "io/process.h"

namespace fleet::ctl {

namespace {

std::filesystem::path dev_file() {
  const std::string state = io::environment("XDG_STATE_HOME");
  return (state.empty() ? io::environment("HOME") + "/.local/state" : state) + "/fleetctl/dev.json";
}

}  // namespace

Result<> write_dev_file(const Target& target) {
  std::error_code ignored;
  std::filesystem::create_directories(dev_file().parent_path(), ignored);
  const io::Fd file(open(dev_file().c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (file && io::write_all(file.get(), Json{{"url", target.url}, {"token", target.token}}.dump())) return {};
  return io::system_error("cannot write ", dev_file().native());
}

std::optional<Target> read_dev_file() {
  const auto text = io::read_file(dev_file());
  const auto saved = text ? Json::parse(*text) : text.error();
  if (!saved) return std::nullopt;
  return Target{.url = (*saved)["url"].text(), .token = (*saved)["token"].text()};
}

void remove_dev_file(const Target& target) {
  if (read_dev_file().value_or(Target()).url == target.url) unlink(dev_file().c_str());
}

}  // namespace fleet::ctl
