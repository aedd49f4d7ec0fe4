#include "node/builds/image_tools.h"

#include <algorithm>

#include "base/text.h"
#include "io/fd.h"
#include "net/sha256.h"
#include "node/builds/progress.h"
#include "node/builds/skopeo.h"

namespace fleet::node {

void ImageTools::check() {
  std::vector<std::string> missing;
  for (const auto& [program, package] : {std::pair{"skopeo", "skopeo"}, {"umoci", "umoci"}, {"bwrap", "bubblewrap"}}) {
    if (process::locate({.arguments = {program}}).empty()) missing.emplace_back(package);
  }
  if (!missing.empty()) {
    why_unusable_ = "install " + join(missing, ", ");
    next_trial_ = {};
    return;
  }
  if (loop_.now() < next_trial_) return;
  const auto trial = process::output_of({"bwrap", "--unshare-user", "--ro-bind", "/", "/", "--dev", "/dev", "true"}, 2s,
                                        nullptr, games_user_);
  why_unusable_ = trial ? "" : "bubblewrap needs user namespaces for users other than root: " + trial.error().message;
  next_trial_ = trial ? kNever : loop_.now() + 1min;
}

void ImageTools::find_digest(const std::string& image, const Found& found) {
  if (!worker_ || !worker_->started()) worker_.emplace();
  if (const Result<> started = worker_->started(); !started) return found(started.error());
  worker_->loop().post([loop = &loop_, image, reply = found, stop = stop_.get_token()]() mutable {
    const auto manifest =
        skopeo({"inspect", "--raw", "docker://" + image}, 15s, [&] { return !stop.stop_requested(); });
    loop->post([last = std::move(reply),
                digest = manifest ? Result<std::string>(net::sha256_hex(*manifest)) : manifest] { last(digest); });
  });
}

Result<ImageStart> start_of_image(const std::string& fetched, const std::string& root, const std::string& data,
                                  const wire::ServerTemplate& server_template) {
  const auto text = io::read_file(fetched + kRuntimeConfigName);
  const auto config = text ? Json::parse_envelope(*text) : text.error();
  if (!config) return Error{"the image's config: " + config.error().message};
  const Json& process = (*config)["process"];

  ImageStart start{.sandbox = {"bwrap", "--unshare-user", "--bind", root, "/", "--dev", "/dev"}};
  const auto add = [&](std::initializer_list<std::string> words) { start.sandbox.insert(start.sandbox.end(), words); };
  add({"--bind", "/proc", "/proc", "--ro-bind-try", "/sys", "/sys", "--bind", data, data});
  for (const char* file : {"/etc/resolv.conf", "/etc/hosts"}) add({"--ro-bind-try", file, file});
  add({"--chdir", process["cwd"].text().empty() ? "/" : process["cwd"].text()});
  // It has one user, so an entrypoint that took itself for root would fail to become another.
  if (const Json& user = process["user"]; user["uid"].integer() != 0) {
    add({"--uid", cat(user["uid"].integer()), "--gid", cat(user["gid"].integer())});
  }
  for (const Json& entry : process["env"].items()) {
    const size_t equals = entry.text().find('=');
    const std::string name = entry.text().substr(0, equals);
    const bool is_overridden = server_template.env.contains(name) || name.starts_with("AGONES_SDK_") ||
                               std::ranges::count(server_template.secrets, name) > 0;
    if (!is_overridden && !name.empty()) add({"--setenv", name, entry.text().substr(equals + 1)});
  }
  add({"--"});
  for (const Json& word : process["args"].items()) start.command.push_back(word.text());
  if (start.command == std::vector<std::string>{"sh"}) start.command.clear();  // What umoci gives one that has none.
  return start;
}

}  // namespace fleet::node
