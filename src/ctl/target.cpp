#include "ctl/target.h"

#include <fcntl.h>
#include <unistd.h>
#include <filesystem>

#include "base/json.h"
#include "base/url.h"
#include "io/fd.h"
#include "io/process.h"
#include "io/secret.h"

namespace fleet::ctl {

namespace {

std::filesystem::path dev_file() {
  const std::string state = io::environment("XDG_STATE_HOME");
  return (state.empty() ? io::environment("HOME") + "/.local/state" : state) + "/fleetctl/dev.json";
}

std::optional<Target> read_dev_file() {
  const auto text = io::read_file(dev_file());
  const auto saved = text ? Json::parse(*text) : text.error();
  if (!saved) return std::nullopt;
  return Target{.url = (*saved)["url"].text(), .token = (*saved)["token"].text()};
}

}  // namespace

Result<Target> find_target(Target target, const std::string& token_file) {
  const auto token = io::read_secret("FLEET_TOKEN", token_file);
  if (!token) return token.error();
  target.token = *token;
  if (target.ca_file.empty()) target.ca_file = io::environment("SSL_CERT_FILE");
  if (target.url.ends_with('/')) target.url.pop_back();
  // The token of `fleetctl dev` is sent only to the Discovery that it runs.
  if (const auto dev = read_dev_file();
      dev && (target.url.empty() || (target.url == dev->url && target.token.empty()))) {
    target.url = dev->url;
    target.token = dev->token;
  }
  if (target.token.empty()) {
    return Error{target.url.empty() ? "start `fleetctl dev`, or set FLEET_TOKEN, and --discovery if it is elsewhere"
                                    : "set FLEET_TOKEN, or give --token-file"};
  }
  if (target.url.empty()) target.url = "http://127.0.0.1:9350";
  if (const auto url = parse_url(target.url); !url) return Error{"--discovery " + url.error().message};
  return target;
}

Result<> write_dev_file(const Target& target) {
  std::error_code ignored;
  std::filesystem::create_directories(dev_file().parent_path(), ignored);
  const io::Fd file(open(dev_file().c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (file && io::write_all(file.get(), Json{{"url", target.url}, {"token", target.token}}.dump())) return {};
  return io::system_error("cannot write ", dev_file().native());
}

void remove_dev_file(const Target& target) {
  if (read_dev_file().value_or(Target()).url == target.url) unlink(dev_file().c_str());
}

}  // namespace fleet::ctl
