// fleet-fetch: makes one build's folder for fleet-node, and says on stdout why if it cannot. As a program of its own it
// keeps two large libraries out of the node's memory, and a bad archive from harming the node.

#include <curl/curl.h>
#include <fcntl.h>
#include <unistd.h>

#include <clocale>

#include "io/fd.h"
#include "io/process.h"
#include "node/fetch/fetch.h"

namespace {

using namespace fleet;

Result<> install(const std::filesystem::path& folder, node::Progress& progress) {
  const std::string archive = node::archive_of(folder);
  const std::string draft = node::draft_of(folder);
  const wire::Build build{io::environment(node::kUrlVariable), folder.filename()};
  if (Result<> downloaded = download(build, archive, progress); !downloaded) return downloaded;
  progress.unpacking = true;
  Result<> unpacked = node::unpack(archive, draft, progress);
  unlink(archive.c_str());
  if (!unpacked) return unpacked;
  // On disk before it has its name, or a loss of power could leave a build with holes.
  const io::Fd opened(open(draft.c_str(), O_RDONLY | O_CLOEXEC));
  if (syncfs(opened.get()) == 0 && rename(draft.c_str(), folder.c_str()) == 0) return {};
  return io::system_error("cannot write ", folder.native());
}

}  // namespace

int main(int argc, char** argv) {
  const node::SharedProgress progress = argc == 2 ? node::map_progress(STDIN_FILENO) : nullptr;
  if (!progress) {
    io::write_all(STDERR_FILENO, "fleet-fetch is started by fleet-node, to download and unpack a build.\n");
    return 2;
  }
  io::prepare_process();
  std::setlocale(LC_CTYPE, "C.UTF-8");  // Or libarchive could not name a file that is not ASCII.
  curl_global_init(CURL_GLOBAL_DEFAULT);
  const Result<> outcome = install(argv[1], *progress);
  if (!outcome) io::write_all(STDOUT_FILENO, outcome.error().message);
  return outcome ? 0 : 1;
}
