#include "node/builds/image_tools.h"

#include <fcntl.h>
#include <ranges>

#include "base/codec.h"
#include "base/text.h"
#include "io/folder.h"
#include "io/program_file.h"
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

namespace {

// bubblewrap would say of each of these that there is no such file.
Result<> check_program(const io::Folder& files, const std::string& folder, const std::string& program) {
  if (program.find('/') == std::string::npos || program.find('{') != std::string::npos) return {};
  const io::Fd file =
      files.open_as_root(program.starts_with('/') ? program : cat(folder, "/", program), O_RDONLY | O_NONBLOCK);
  if (!file) {
    return Error{printable(cat("the image has no ", program, program.starts_with('/') ? "" : " in " + folder))};
  }
  const std::string_view flaw = io::flaw_of_program(io::head_of(file));
  return flaw.empty() ? Result<>() : Error{printable(cat("cannot start the image's ", program, ": ", flaw))};
}

}  // namespace

Result<ImageStart> start_of_image(const std::string& fetched, const std::string& root, const std::string& data,
                                  const std::vector<std::string>& command) {
  constexpr int64_t kNobody = 65'534;
  const auto text = io::read_file(fetched + kRuntimeConfigName);
  const auto config = text ? Json::parse_envelope(*text) : text.error();
  const auto files = config ? io::Folder::open(fetched + kFilesName) : config.error();
  if (!files) return Error{"the image: " + files.error().message};
  const Json& process = (*config)["process"];

  ImageStart start{.sandbox = {process::locate({.arguments = {"bwrap"}}), "--unshare-user", "--die-with-parent"}};
  const auto add = [&](std::initializer_list<std::string> words) { start.sandbox.insert(start.sandbox.end(), words); };
  add({"--bind", root, "/", "--dev", "/dev", "--bind", "/proc", "/proc", "--ro-bind-try", "/sys", "/sys"});
  for (const char* file : {"/etc/resolv.conf", "/etc/hosts"}) add({"--ro-bind-try", file, file});
  add({"--bind", data, data});
  const std::string folder = process["cwd"].text().empty() ? "/" : process["cwd"].text();
  if (!files->open_as_root(folder, O_PATH)) add({"--dir", folder});
  add({"--chdir", folder});
  // It has one user, so an entrypoint that took itself for root would fail to become another.
  const Json& user = process["user"];
  const bool is_root = user["uid"].integer() == 0;
  add({"--uid", cat(is_root ? kNobody : user["uid"].integer()), "--gid",
       cat(is_root ? kNobody : user["gid"].integer())});

  for (const Json& entry : process["env"].items()) {
    const size_t equals = entry.text().find('=');
    if (equals != 0 && !entry.text().starts_with("AGONES_SDK_")) {
      start.env[entry.text().substr(0, equals)] = entry.text().substr(equals + 1);
    }
  }
  start.command = command.empty() ? decode<std::vector<std::string>>(process["args"]) : command;
  // A shell is what umoci gives one that has no command.
  if (command.empty() && (start.command.empty() || start.command == std::vector<std::string>{"sh"})) {
    return Error{"the image starts no game, so the deployment needs a command"};
  }
  if (Result<> usable = check_program(*files, folder, start.command.front()); !usable) return usable.error();
  return start;
}

// The loader's variables are set inside, or bubblewrap itself would be started with the image's libraries. They go by
// their whole names, since anyone can read that command line and a secret's name may begin as theirs do.
void ImageStart::add_to(wire::ByName<std::string>& variables) const {
  const auto is_for_loader = [](const auto& variable) {
    return variable.first == "LD_LIBRARY_PATH" || variable.first == "LD_PRELOAD" || variable.first == "LD_AUDIT";
  };
  wire::ByName<std::string> games = env;
  std::erase_if(games, [&](const auto& variable) { return variables.contains(variable.first); });
  std::vector<std::string> words = sandbox;
  for (wire::ByName<std::string>* some : {&games, &variables}) {
    for (const auto& [name, value] : *some | std::views::filter(is_for_loader)) {
      words.insert(words.end(), {"--setenv", name, value});
    }
    std::erase_if(*some, is_for_loader);
  }
  words.emplace_back("--");
  variables["FLEET_SANDBOX"] = Json{{"words", words}, {"env", games}}.dump();
}

}  // namespace fleet::node
