// fleet-fetch: makes one build's folder for fleet-node, and says on stdout why if it cannot. As a program of its own it
// keeps two large libraries out of the node's memory, and a bad archive from harming the node.

#include <curl/curl.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <clocale>

#include "base/codec.h"
#include "io/fd.h"
#include "io/process.h"
#include "node/fetch/fetch.h"

namespace {

using namespace fleet;

// On disk before it has its name, or a loss of power could leave a build with holes.
Result<> publish(const std::string& draft, const std::string& folder) {
  const io::Fd opened(open(draft.c_str(), O_RDONLY | O_CLOEXEC));
  if (fchmod(opened.get(), 0755) == 0 && syncfs(opened.get()) == 0 && rename(draft.c_str(), folder.c_str()) == 0) {
    return {};
  }
  return io::system_error("cannot write ", folder);
}

Result<> install_archive(const wire::Build& build, const std::string& folder, node::Progress& progress) {
  const std::string archive = node::download_of(folder);
  const std::string draft = node::draft_of(folder);
  if (Result<> downloaded = download(build, archive, progress); !downloaded) return downloaded;
  progress.unpacking = true;
  const Result<> unpacked = node::unpack(archive, draft, progress);
  unlink(archive.c_str());
  return unpacked ? publish(draft, folder) : unpacked;
}

Result<> install(const std::string& folder, node::Progress& progress) {
  const auto job = Json::parse(io::environment(node::kJobVariable));
  const auto build = job ? read_json((*job)["build"], wire::read_build) : job.error();
  if (!build) return build.error();
  if (build->kind() == wire::Build::Kind::archive) return install_archive(*build, folder, progress);

  const std::string draft = node::download_of(folder);
  if (mkdir(draft.c_str(), S_IRWXU) != 0 && errno != EEXIST) return io::system_error("cannot make ", draft);
  const bool is_image = build->kind() == wire::Build::Kind::image;
  const Result<> filled = is_image ? pull_image(*build, draft, progress)
                                   : assemble(*build, decode<node::FileSource>((*job)["source"]), draft, progress);
  if (!filled) {
    return Error{cat(is_image ? "cannot pull the image: " : "cannot fetch the build: ", filled.error().message)};
  }
  progress.unpacking = true;
  return publish(draft, folder);
}

}  // namespace

int main(int argc, char** argv) {
  const node::SharedProgress progress = argc == 2 ? node::map_progress(STDIN_FILENO) : nullptr;
  if (!progress) {
    io::write_all(STDERR_FILENO, "fleet-fetch is started by fleet-node, to download and unpack a build.\n");
    return 2;
  }
  io::prepare_process();
  prctl(PR_SET_DUMPABLE, 0);            // So that a game of the same user cannot read the node's token.
  std::setlocale(LC_CTYPE, "C.UTF-8");  // Or libarchive could not name a file that is not ASCII.
  curl_global_init(CURL_GLOBAL_DEFAULT);
  const Result<> outcome = install(argv[1], *progress);
  if (!outcome) io::write_all(STDOUT_FILENO, outcome.error().message);
  return outcome ? 0 : 1;
}
