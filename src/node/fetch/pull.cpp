// Makes a container image into a build, with the tools of node/builds/image_tools.h. The image's layers stay beside its
// files, so that the next pull fetches only those that have changed.

#include <fcntl.h>
#include <unistd.h>

#include "io/folder.h"
#include "io/loop.h"
#include "node/builds/skopeo.h"
#include "node/fetch/fetch.h"
#include "recycle/reinstall.h"
#include "recycle/remove.h"

namespace fleet::node {

namespace {

namespace fs = std::filesystem;

// From the draft, since these tools cannot be given a path that has a colon.
constexpr auto kLayout = "layers";
constexpr auto kImage = "layers:image";
constexpr auto kBlobs = "/layers/blobs/sha256";
constexpr Millis kLongestStep = 24h;
constexpr Millis kLongestStall = 2min;

// skopeo takes a tag or a digest, and not both.
std::string source_of(const wire::Build& build) {
  const size_t tag = build.image.find(':', build.image.rfind('/') + 1);
  return cat("docker://", build.image.substr(0, tag), "@sha256:", build.sha256);
}

void link_known_layers(const std::string& draft) {
  std::error_code error;
  fs::create_directories(draft + kBlobs, error);
  for (const std::string& build : builds_beside(draft, kBlobs)) {
    for (fs::directory_iterator blob(build + kBlobs, error), end; !error && blob != end; blob.increment(error)) {
      link(blob->path().c_str(), (fs::path(draft + kBlobs) / blob->path().filename()).c_str());
    }
  }
}

int64_t bytes_in_layout() {
  int64_t sum = 0;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(kLayout, error), end; !error && entry != end; entry.increment(error)) {
    if (struct stat facts{}; lstat(entry->path().c_str(), &facts) == 0) sum += facts.st_size;
  }
  return sum;
}

// The tools state no size, so they are given room as they go.
bool keep_room(Progress& progress) {
  await_room(".", kMarginBytes, progress);
  return true;
}

Result<> download_layers(const wire::Build& build, Progress& progress) {
  const int64_t had = bytes_in_layout();
  Time moved_at = io::now();
  const auto has_stalled = [&] { return io::now() > moved_at + kLongestStall; };
  const auto goes_on = [&] {
    const int64_t bytes = bytes_in_layout() - had;
    if (progress.bytes.exchange(bytes) != bytes) moved_at = io::now();
    return keep_room(progress) && !has_stalled();
  };
  const auto copied =
      skopeo({"copy", "--quiet", "--remove-signatures", "--retry-times=3", source_of(build), cat("oci:", kImage)},
             kLongestStep, goes_on);
  if (copied) return {};
  return has_stalled() ? Error{"the registry has stopped sending"} : copied.error();
}

// As for an archive: any user may run the game, and nothing in it gains rights. A change of owner drops capabilities.
Result<> open_to_all(const io::Folder& folder, int depth, int64_t& entries_left) {
  const auto entries = folder.list();
  if (!entries) return entries.error();
  entries_left -= std::ssize(*entries);
  if (entries_left < 0) return Error{cat("it has more than ", kMaxBuildEntries, " entries")};
  if (depth > recycle::Reinstaller::kMaxImageDepth) return Error{"its folders nest too deep"};
  for (const io::Entry& entry : *entries) {
    if (entry.type() == S_IFLNK) continue;
    const mode_t mode = entry.is_folder() || (entry.permissions() & 0111) != 0 ? 0755 : 0644;
    if (fchownat(folder.fd(), entry.name.c_str(), geteuid(), getegid(), AT_SYMLINK_NOFOLLOW) != 0 ||
        fchmodat(folder.fd(), entry.name.c_str(), mode, 0) != 0) {
      return io::system_error("cannot set the mode of ", printable(folder.path_of(entry.name)));
    }
    if (!entry.is_folder()) continue;
    const auto child = folder.child(entry.name);
    if (Result<> opened = child ? open_to_all(*child, depth + 1, entries_left) : child.error(); !opened) return opened;
  }
  return {};
}

// The machine's own are mounted over these two, which a link to nowhere would not allow.
void make_way_for_name_files(const io::Folder& root) {
  const auto etc = root.child("etc");
  for (const char* name : {"resolv.conf", "hosts"}) {
    if (etc) unlinkat(etc->fd(), name, 0);
  }
}

Result<> unpack_layers(Progress& progress) {
  const std::string files = cat(".", kFilesName);
  const auto draft = io::Folder::open(".");
  const auto earlier = draft ? draft->find(kFilesName + 1) : draft.error();
  if (Result<> cleared = earlier && *earlier ? recycle::remove(*draft, **earlier, {}) : Result<>(); !cleared)
    return cleared;
  for (const std::vector<std::string>& step :
       {std::vector<std::string>{"umoci", "gc", "--layout", kLayout},
        {"umoci", "raw", "unpack", "--rootless", "--image", kImage, files},
        {"umoci", "raw", "runtime-config", "--image", kImage, "--rootfs", files, cat(".", kRuntimeConfigName)}}) {
    const auto done = process::output_of(step, kLongestStep, [&] { return keep_room(progress); });
    if (!done) return done.error();
  }
  chmod(files.c_str(), 0755);
  const auto root = io::Folder::open(files);
  int64_t entries_left = kMaxBuildEntries;
  Result<> opened = root ? open_to_all(*root, 0, entries_left) : root.error();
  if (opened) make_way_for_name_files(*root);
  return opened;
}

}  // namespace

Result<> pull_image(const wire::Build& build, const std::string& draft, Progress& progress) {
  if (chdir(draft.c_str()) != 0) return io::system_error("cannot enter ", draft);
  link_known_layers(draft);
  if (Result<> downloaded = download_layers(build, progress); !downloaded) return downloaded;
  progress.unpacking = true;
  return unpack_layers(progress);
}

}  // namespace fleet::node
