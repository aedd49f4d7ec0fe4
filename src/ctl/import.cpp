// fleetctl import.

#include <unistd.h>

#include "ctl/print.h"
#include "ctl/request.h"
#include "import/agones.h"
#include "io/fd.h"

namespace fleet::ctl {

Result<> import_fleet(const Options& options) {
  constexpr size_t kMaxFileBytes = 16 << 20;
  if (options.words.empty()) return usage("name the files of a Fleet and its FleetAutoscaler, or - for stdin");
  std::vector<import::File> files;
  for (const std::string& name : options.words) {
    auto text = io::read_argument(name, kMaxFileBytes);
    if (!text) return usage(text.error().message);
    files.push_back({name == "-" ? "stdin" : name, std::move(*text)});
  }
  const auto imported = import::from_agones(files, options.subject);
  if (!imported) return usage(imported.error().message);
  for (const std::string& note : imported->notes) tell(note);
  return io::write_all(STDOUT_FILENO, imported->deployment.pretty() + "\n")
             ? Result<>()
             : io::system_error("cannot write the deployment");
}

}  // namespace fleet::ctl
