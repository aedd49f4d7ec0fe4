#include "ctl/commands.h"

#include <algorithm>

#include "base/url.h"
#include "ctl/dev_file.h"
#include "io/secret.h"

namespace fleet::ctl {

void GlobalFlags::declare(CommandLine& line) {
  line.option("--discovery", "URL", target.url, "Discovery's base URL");
  line.option("--token-file", "FILE", token_file, "The token, if not in FLEET_TOKEN");
  line.option("--ca-file", "FILE", target.ca_file, "Certificates to trust, instead of the system's");
  line.option("--app", "ID", target.app, "Default: the token's");
  line.flag("--json", output.json, "Print Discovery's answer, for scripts");
}

Result<Target> GlobalFlags::find_target() const {
  Target found = target;
  const auto token = io::read_secret("FLEET_TOKEN", token_file);
  if (!token) return token.error();
  found.token = *token;
  if (found.url.ends_with('/')) found.url.pop_back();
  // The token of `fleetctl dev` is sent only to the Discovery that it runs.
  if (const auto dev = read_dev_file(); dev && (found.url.empty() || (found.url == dev->url && found.token.empty()))) {
    found.url = dev->url;
    found.token = dev->token;
  }
  if (found.token.empty()) return Error{"start `fleetctl dev`, or give --discovery and set FLEET_TOKEN"};
  if (found.url.empty()) found.url = "http://127.0.0.1:9350";
  if (const auto url = parse_url(found.url); !url) return Error{"--discovery " + url.error().message};
  return found;
}

CommandGroup CommandGroup::add_group(const std::string& name, const std::string& description) {
  CommandGroup group(line_.command(name, description));
  group.entries_ = entries_;
  return group;
}

Result<> CommandGroup::run_chosen(const GlobalFlags& flags) const {
  return std::ranges::find_if(*entries_, [](const Entry& entry) { return entry.line.was_chosen(); })->run(flags);
}

}  // namespace fleet::ctl
