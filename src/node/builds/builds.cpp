#include "node/builds/builds.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <unistd.h>

#include "io/folder.h"
#include "io/log.h"
#include "node/builds/download.h"
#include "node/builds/unpack.h"

namespace fleet::node {

Result<> Builds::install(const wire::Build& build, Progress& progress) const {
  const std::string whole = path_of(build.sha256);
  const std::string archive_path = whole + ".download";
  const std::string draft = whole + ".unpacking";
  if (Result<> downloaded = download(build, archive_path, progress); !downloaded) return downloaded;
  progress.unpacking = true;
  bin_.discard(draft);
  Result<> outcome = unpack(archive_path, draft, progress);
  // On disk before it has its name, or a loss of power could leave a build with holes.
  const io::Fd folder(open(folder_.c_str(), O_RDONLY | O_CLOEXEC));
  if (outcome && (syncfs(folder.get()) != 0 || rename(draft.c_str(), whole.c_str()) != 0)) {
    outcome = io::system_error("cannot write ", whole);
  }
  bin_.discard(draft);
  if (!progress.cancelled) bin_.discard(archive_path);
  return outcome;
}

void Builds::fetch(const wire::Build& build, std::function<void(const Result<>&)> done) {
  if (access(path_of(build.sha256).c_str(), F_OK) == 0) return loop_.post([done] { done({}); });
  static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  std::ignore = initialised;

  log::info("fetching the build ", build.sha256);
  const auto finish = [this, hash = build.sha256, done = std::move(done)](const Result<>& outcome) {
    loop_.post([this, hash, done, outcome] {
      fetches_.erase(hash);
      limit_downloads(bytes_per_second_);
      done(outcome);
    });
  };
  Fetch& fetch = fetches_[build.sha256];
  limit_downloads(bytes_per_second_);
  if (const Result<> started = fetch.worker.started(); !started) return finish(started);
  fetch.worker.loop().post([this, build, finish, &progress = fetch.progress] { finish(install(build, progress)); });
}

void Builds::keep_only(const std::set<std::string>& hashes) {
  for (auto& [hash, fetch] : fetches_) {
    if (!hashes.contains(hash)) fetch.progress.cancelled = true;
  }
  const auto folder = io::Folder::open(folder_);
  const auto entries = folder ? folder->list() : folder.error();
  if (!entries) return;
  for (const io::Entry& entry : *entries) {
    const std::string hash = entry.name.substr(0, entry.name.find('.'));
    if (hash.size() != 64 || hashes.contains(hash) || fetches_.contains(hash)) continue;
    if (hash == entry.name) log::info("removing the build ", hash, ", which no revision needs");
    bin_.discard(path_of(entry.name));
  }
}

void Builds::limit_downloads(int64_t bytes_per_second) {
  bytes_per_second_ = bytes_per_second;
  for (auto& [hash, fetch] : fetches_) fetch.progress.bytes_per_second = bytes_per_second / std::ssize(fetches_);
}

wire::ByName<std::string> Builds::describe_fetches() const {
  wire::ByName<std::string> words;
  for (const auto& [hash, fetch] : fetches_) {
    const Progress& progress = fetch.progress;
    const int64_t total = progress.total;
    words[hash] = progress.unpacking ? "unpacking"
                                     : cat("downloading, ", progress.bytes / 1'000'000,
                                           total > 0 ? cat(" of ", total / 1'000'000) : "", " MB");
  }
  return words;
}

}  // namespace fleet::node
