// Makes a container image into a build, with the tools of node/builds/image_tools.h. The image's layers stay beside its
// files, so that the next pull fetches only those that have changed.

#include <fcntl.h>
#include <sys/utsname.h>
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

// A build on a Mac leaves one for arm64, whose programs a shell would try to read as scripts.
Result<> check_platform(const wire::Build& build) {
  utsname machine{};
  uname(&machine);
  const std::string ours = machine.machine == std::string_view("x86_64") ? "amd64" : "arm64";
  const auto text = skopeo({"inspect", "--config", "--retry-times=3", source_of(build)}, kLongestStall, nullptr);
  const auto config = text ? Json::parse_envelope(*text) : text.error();
  if (!config) return config.error();
  const std::string theirs = cat((*config)["os"].text(), "/", (*config)["architecture"].text());
  if (theirs == "linux/" + ours || (theirs == "linux/386" && ours == "amd64")) return {};
  return Error{printable(cat("it is for ", theirs, ": build it with --platform linux/", ours, ", which this node is"))};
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
  // Debian's umoci cannot read layers that are compressed with zstd.
  const auto copied = skopeo({"copy", "--quiet", "--remove-signatures", "--retry-times=3",
                              "--dest-compress-format=gzip", source_of(build), cat("oci:", kImage)},
                             kLongestStep, goes_on);
  if (copied) return {};
  return has_stalled() ? Error{"the registry has stopped sending"} : copied.error();
}

struct Size {
  int64_t entries = 0;
  int64_t bytes = 0;
};

// As for an archive: any user may run the game, and nothing in it gains rights. A change of owner drops capabilities.
Result<> open_to_all(const io::Folder& folder, int depth, Size& size) {
  const auto entries = folder.list();
  if (!entries) return entries.error();
  size.entries += std::ssize(*entries);
  if (size.entries > kMaxBuildEntries) return Error{cat("it has more than ", kMaxBuildEntries, " entries")};
  if (depth > recycle::Reinstaller::kMaxImageDepth) return Error{"its folders nest too deep"};
  for (const io::Entry& entry : *entries) {
    if (entry.type() == S_IFLNK) continue;
    if (Result<> allowed = check_size(size.bytes += static_cast<int64_t>(entry.facts.stx_size)); !allowed) {
      return allowed;
    }
    const mode_t mode = entry.is_folder() || (entry.permissions() & 0111) != 0 ? 0755 : 0644;
    if (fchownat(folder.fd(), entry.name.c_str(), geteuid(), getegid(), AT_SYMLINK_NOFOLLOW) != 0 ||
        fchmodat(folder.fd(), entry.name.c_str(), mode, 0) != 0) {
      return io::system_error("cannot set the mode of ", printable(folder.path_of(entry.name)));
    }
    if (!entry.is_folder()) continue;
    const auto child = folder.child(entry.name);
    if (Result<> opened = child ? open_to_all(*child, depth + 1, size) : child.error(); !opened) return opened;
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

// umoci would follow the image's links out of it, as root, so it is shown copies of the two files that it reads.
Result<> copy_user_names(const io::Folder& root, const std::string& to) {
  std::error_code ignored;
  fs::remove_all(to, ignored);
  fs::create_directories(to + "/etc", ignored);
  for (const char* name : {"/etc/passwd", "/etc/group"}) {
    const io::Fd file = root.open_as_root(name, O_PATH);
    struct stat facts{};
    if (!file || fstat(file.get(), &facts) != 0 || !S_ISREG(facts.st_mode)) continue;
    const auto text = io::read_file(cat("/proc/self/fd/", file.get()));
    if (Result<> copied = text ? io::replace_file(to + name, *text) : text.error(); !copied) return copied;
  }
  return {};
}

// It has the image's ENV, which may hold secrets.
Result<> write_runtime_config(const io::Folder& root) {
  const std::string path = cat(".", kRuntimeConfigName);
  Result<> done = copy_user_names(root, "users");
  if (done) done = io::replace_file(path, "");
  if (!done) return done;
  const auto written =
      process::output_of({"umoci", "raw", "runtime-config", "--image", kImage, "--rootfs", "users", path}, 1min);
  return written ? Result<>() : written.error();
}

Result<> unpack_layers(Progress& progress) {
  const std::string files = fs::path(kFilesName).filename();
  const auto draft = io::Folder::open(".");
  const auto earlier = draft ? draft->find(files) : draft.error();
  Result<> done = earlier && *earlier ? recycle::remove(*draft, **earlier, {}) : Result<>();
  for (const std::vector<std::string>& step : {std::vector<std::string>{"umoci", "gc", "--layout", kLayout},
                                               {"umoci", "raw", "unpack", "--rootless", "--image", kImage, files}}) {
    if (!done) return done;
    const auto output = process::output_of(step, kLongestStep, [&] { return keep_room(progress); });
    if (!output) done = output.error();
  }
  chmod(files.c_str(), 0755);
  const auto root = done ? io::Folder::open(files) : done.error();
  Size size;
  done = root ? open_to_all(*root, 0, size) : root.error();
  if (done) make_way_for_name_files(*root);
  return done ? write_runtime_config(*root) : done;
}

}  // namespace

Result<> pull_image(const wire::Build& build, const std::string& draft, Progress& progress) {
  if (chdir(draft.c_str()) != 0) return io::system_error("cannot enter ", draft);
  if (Result<> suitable = check_platform(build); !suitable) return suitable;
  mkdir(kLayout, S_IRWXU);
  link_known_layers(draft);
  if (Result<> downloaded = download_layers(build, progress); !downloaded) return downloaded;
  progress.unpacking = true;
  return unpack_layers(progress);
}

}  // namespace fleet::node
