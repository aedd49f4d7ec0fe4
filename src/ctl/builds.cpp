// fleetctl push, and fleetctl builds.

#include "ctl/builds.h"

#include <atomic>

#include "ctl/progress_bar.h"
#include "ctl/push/push.h"
#include "ctl/request.h"

namespace fleet::ctl {

namespace {

struct PushFolder {
  std::string path;

  void declare(CommandLine& line) { line.argument("DIR", path, "The game's files"); }

  Result<> run(Client& client, Output output) const {
    // A wrong address or token is told of at once, and not after a large folder has been read.
    if (const auto reached = client.call("GET", "/v1/files/builds"); !reached) return reached.error();
    auto folder = read_folder(path);
    const auto sent = folder ? push_folder(client, *folder) : folder.error();
    if (!sent) return sent.error();
    const std::string id = folder->manifest.id();
    return show(Json{{"id", id}, {"bytes", folder->manifest.size()}, {"sentBytes", *sent}}, output, id + "\n");
  }
};

struct ListBuilds {
  static Result<> run(Client& client, Output output) {
    return show(client.call("GET", "/v1/files/builds"), output, [](const Json& answer) {
      std::vector<Row> rows = {{"BUILD", "SIZE", "LAST USED"}};
      for (const Json& one : answer["builds"].items()) {
        rows.push_back({one["id"].text(), size_in_words(one["bytes"].integer()), date_of(one["usedAt"])});
      }
      return cat(rows.size() > 1 ? table(rows) : "No builds. Make one with `fleetctl push DIR`.\n",
                 "Stored: ", size_in_words(answer["storedBytes"].integer()), " of ",
                 size_in_words(answer["quotaBytes"].integer()), "\n");
    });
  }
};

}  // namespace

Result<LocalFolder> read_folder(const std::string& path, const std::string& left_out) {
  auto folder = [&] {
    ProgressBar bar("reading");
    return LocalFolder::read(path, left_out, std::bind_front(&ProgressBar::show, &bar));
  }();
  if (folder) print_warnings({{"warnings", folder->warnings}});
  return folder;
}

Result<int64_t> push_folder(const Client& client, LocalFolder& folder) {
  const Target& target = client.target();
  chunks::FilesClient::Settings settings{target.url, target.token, target.ca_file, "fleetctl"};
  std::atomic<Time> told_at;  // Several requests fail at once.
  settings.tries_again = [&](const Error& error) {
    if (told_at.exchange(io::now()) + 5s < io::now()) tell(error.message + "; trying again for a minute");
  };
  Result<int64_t> sent = [&] {
    ProgressBar bar("pushing");
    return push(settings, folder, std::bind_front(&ProgressBar::show, &bar));
  }();
  if (!sent) return Error{"cannot push the build: " + sent.error().message};
  tell(cat("pushed ", size_in_words(folder.manifest.size()), ", of which ", size_in_words(*sent), " had to travel"));
  return sent;
}

void add_builds(CommandGroup& commands) {
  commands.add<PushFolder>("push", "Send a folder to Discovery, and print its id for a deployment's build");
  commands.add<ListBuilds>("builds", "List the folders that were pushed");
}

}  // namespace fleet::ctl
