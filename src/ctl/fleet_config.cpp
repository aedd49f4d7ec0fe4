// Reading and changing the fleet's config, without overwriting what someone else has just saved.

#include <thread>

#include "ctl/request.h"
#include "io/process.h"

namespace fleet::ctl {

namespace {

constexpr auto kConfigPath = "/api/fleets/{app}";
constexpr int kMostTries = 20;

// In the form of Discovery's answer, so that one saved from `config get` brings its revision.
Result<Json> read_config_file(const std::string& name) {
  if (name == "null") return Json{{"agentConfig", nullptr}};
  const auto file = read_json_file(name);
  if (!file) return file.error();
  const bool wrapped = std::ranges::count(file->members(), "agentConfig", &Json::Member::key) > 0;
  return wrapped ? *file : Json{{"agentConfig", *file}};
}

Json with_capacities(const Json& agent_config, const Json& changes) {
  if (changes.members().empty()) return agent_config;
  return Json::object()
      .merge(agent_config)
      .set("capacities", Json::object().merge(agent_config["capacities"]).merge(changes));
}

// With its revision, so that a file which is saved from this cannot undo a later change by someone else.
std::string describe_config(const Json& answer) {
  return Json{{"revision", answer["revision"]}, {"agentConfig", answer["agentConfig"]}}.pretty() + "\n";
}

// `file` is null to change only capacities, and `revision` empty for whichever is current.
Result<Json> save(Client& client, const Json& file, const Json& capacities, const std::string& revision) {
  Result<Json> current = client.call("GET", kConfigPath);
  if (!current) return current;
  const Json wanted = with_capacities((file.is_null() ? *current : file)["agentConfig"], capacities);
  return client.call("PATCH", kConfigPath, {{"agentConfig", wanted}},
                     revision.empty() ? (*current)["revision"].text() : revision);
}

struct GetConfig {
  static Result<> run(Client& client, Output output) {
    return show(client.call("GET", kConfigPath), output, describe_config);
  }
};

struct SetConfig {
  std::vector<std::string> files;
  std::vector<std::string> capacity_flags;
  std::string if_match;

  void declare(CommandLine& line) {
    line.arguments("FILE", files, "JSON; - for stdin, null to clear");
    line.repeated("--capacity", "COUNTER=N", capacity_flags, "Change one counter's capacity");
    line.option("--if-match", "REVISION", if_match, "Only if it is still as `config get` showed it");
  }

  Result<> run(Client& client, Output output) const {
    if (files.size() > 1 || (files.empty() && capacity_flags.empty())) {
      return usage("give one FILE (- for stdin, null to clear), or --capacity NAME=N");
    }
    Body flags;
    const Json capacities = flags.pairs("--capacity", capacity_flags, true);
    if (const Result<Json> checked = flags.finish(); !checked) return checked.error();
    const Result<Json> file = files.empty() ? Json() : read_config_file(files.front());
    if (!file) return file.error();
    const std::string& revision = if_match.empty() ? (*file)["revision"].text() : if_match;

    // Capacities alone can be laid over whatever another writer has saved meanwhile.
    const bool may_try_again = file->is_null() && revision.empty();
    for (int tries = 1;; ++tries) {
      const Result<Json> saved = save(client, *file, capacities, revision);
      const bool was_overtaken = !saved && saved.error().code == "config_changed";
      if (!was_overtaken || !may_try_again || tries == kMostTries) return show(saved, output, describe_config);
      std::this_thread::sleep_for(Millis(io::random_seed() % 50));
    }
  }
};

}  // namespace

void add_fleet_config(CommandGroup& commands) {
  CommandGroup config = commands.add_group("config", "Read or change the fleet's agentConfig");
  config.add<GetConfig>("get", "Print it, with its revision");
  config.add<SetConfig>("set", "Replace it, or change capacities");
}

}  // namespace fleet::ctl
