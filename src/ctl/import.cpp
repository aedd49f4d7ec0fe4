// fleetctl import.

#include <unistd.h>

#include "ctl/request.h"
#include "import/agones.h"
#include "io/fd.h"

namespace fleet::ctl {

namespace {

struct ImportFleet {
  std::vector<std::string> names;
  std::string fleet_name;

  void declare(CommandLine& line) {
    line.arguments("FILE", names, "YAML; - for stdin");
    line.option("--fleet", "NAME", fleet_name, "Which one, if the files have several");
  }

  Result<> run(const GlobalFlags& /*flags*/) const {
    constexpr size_t kMaxFileBytes = 16 << 20;
    if (names.empty()) return usage("name the files of a Fleet and its FleetAutoscaler, or - for stdin");
    std::vector<import::File> files;
    for (const std::string& name : names) {
      auto text = io::read_argument(name, kMaxFileBytes);
      if (!text) return usage(text.error().message);
      files.push_back({name == "-" ? "stdin" : name, std::move(*text)});
    }
    const auto imported = import::from_agones(files, fleet_name);
    if (!imported) return usage(imported.error().message);
    for (const std::string& note : imported->notes) tell(note);
    if (io::write_all(STDOUT_FILENO, imported->deployment.pretty() + "\n")) return {};
    return io::system_error("cannot write the deployment");
  }
};

}  // namespace

void add_import(CommandGroup& commands) {
  commands.add<ImportFleet>("import", "Print an Agones Fleet and its FleetAutoscaler as a deployment");
}

}  // namespace fleet::ctl
