#include "node/builds/builds.h"

#include <sys/wait.h>
#include <unistd.h>
#include <csignal>

#include "base/codec.h"
#include "io/log.h"
#include "io/process.h"
#include "process/spawn.h"

namespace fleet::node {

// The process may go on to serve again, and two fetches must not write to one file.
Builds::~Builds() {
  for (const auto& [hash, fetch] : fetches_) {
    kill(fetch.pid, SIGKILL);
    waitpid(fetch.pid, nullptr, 0);
  }
}

Result<Builds::Fetch> Builds::start(const wire::Build& build, const FileSource& source) const {
  const io::Fd shared(memfd_create("progress", MFD_CLOEXEC));
  SharedProgress progress = ftruncate(shared.get(), sizeof(Progress)) == 0 ? map_progress(shared.get()) : nullptr;
  auto output = progress ? io::make_pipe() : io::system_error("cannot start fleet-fetch");
  if (!output) return output.error();
  progress->bytes_per_second = bytes_per_second_;

  process::Command command{.arguments = {io::program_beside_us("fleet-fetch"), path_of(build.sha256)},
                           .environment = process::own_environment()};
  std::erase_if(command.environment, [](const std::string& entry) { return entry.starts_with("FLEET_"); });
  command.environment.push_back(
      cat(kJobVariable, "=", Json{{"build", to_json(build)}, {"source", encode(source)}}.dump()));
  const auto pid = process::spawn(command, {shared.get(), output->write.get(), output->write.get()});
  if (!pid) return pid.error();
  return Fetch{.progress = std::move(progress), .pid = *pid, .output = std::move(output->read)};
}

bool Builds::has(const std::string& hash) const { return access(path_of(hash).c_str(), F_OK) == 0; }

void Builds::fetch(const wire::Build& build, const FileSource& source, Done done) {
  if (has(build.sha256)) return loop_.post([done] { done({}); });
  log::info("fetching the build ", build.sha256);
  trash_.discard(draft_of(path_of(build.sha256)));
  Result<Fetch> started = start(build, source);
  if (!started) return loop_.post([done, error = started.error()] { done(error); });
  Fetch& fetch = fetches_[build.sha256] = std::move(*started);
  fetch.done = std::move(done);
  io::set_nonblocking(fetch.output.get());
  fetch.watch = std::make_unique<io::FdWatch>(loop_, fetch.output.get());
  limit_downloads(bytes_per_second_);
  listen(build.sha256);
  look_at_fetches();
}

void Builds::listen(const std::string& hash) {
  Fetch& fetch = fetches_.at(hash);
  fetch.watch->when_readable([this, &fetch, hash] {
    std::array<char, 2048> bytes{};
    const ssize_t count = read(fetch.output.get(), bytes.data(), bytes.size());
    if (count == 0) return finish(hash);
    if (count > 0 && fetch.complaint.size() < bytes.size()) fetch.complaint.append(bytes.data(), count);
    listen(hash);
  });
}

void Builds::look_at_fetches() {
  for (auto& [hash, fetch] : fetches_) {
    const Progress& progress = *fetch.progress;
    fetch.pace.add({loop_.now(), progress.bytes, progress.total, progress.bytes_per_second});
    if (progress.unpacking) fetch.pace = {};  // It may download again, and is judged afresh then.

    const int64_t bytes = progress.needed_bytes;
    if (bytes == 0 || std::exchange(fetch.awaits_room, true)) continue;
    make_room_(hash, bytes, [this, asker = hash](const Result<>& made) { made_room(asker, made); });
  }
  if (!fetches_.empty()) looking_.after(250ms, [this] { look_at_fetches(); });
}

void Builds::made_room(const std::string& hash, const Result<>& made) {
  const auto found = fetches_.find(hash);
  if (found == fetches_.end() || !found->second.awaits_room) return;
  Fetch& fetch = found->second;
  fetch.room = made;
  if (made) {
    fetch.awaits_room = false;
    fetch.progress->needed_bytes = 0;
    return;
  }
  kill(fetch.pid, SIGKILL);
  // At once, since the next that asks for room may fit in theirs.
  trash_.discard(download_of(path_of(hash)));
  trash_.discard(draft_of(path_of(hash)));
}

void Builds::finish(const std::string& hash) {
  const auto ended = fetches_.extract(hash);
  const Fetch& fetch = ended.mapped();
  int status = 0;
  waitpid(fetch.pid, &status, 0);
  trash_.discard(draft_of(path_of(hash)));
  limit_downloads(bytes_per_second_);
  if (!fetch.room) return fetch.done(Error{"the build does not fit: " + fetch.room.error().message, "full"});
  if (fetch.is_stopped) return fetch.done(Error{"its fetch was stopped", "stopped"});
  if (WIFSIGNALED(status)) return fetch.done(Error{"fleet-fetch was ended by " + io::signal_name(WTERMSIG(status))});
  fetch.done(status == 0 ? Result<>() : Error{fetch.complaint});
}

void Builds::stop_fetches(const std::function<bool(const std::string& hash)>& is_meant) {
  for (auto& [hash, fetch] : fetches_) {
    if (!is_meant(hash)) continue;
    fetch.is_stopped = true;
    kill(fetch.pid, SIGKILL);
  }
}

void Builds::limit_downloads(int64_t bytes_per_second) {
  bytes_per_second_ = bytes_per_second;
  for (auto& [hash, fetch] : fetches_) fetch.progress->bytes_per_second = bytes_per_second / std::ssize(fetches_);
}

std::set<std::string> Builds::slow_fetches() const {
  std::set<std::string> hashes;
  for (const auto& [hash, fetch] : fetches_) {
    if (!fetch.progress->unpacking && fetch.pace.is_slow()) hashes.insert(hash);
  }
  return hashes;
}

wire::ByName<std::string> Builds::describe_fetches() const {
  wire::ByName<std::string> words;
  for (const auto& [hash, fetch] : fetches_) {
    const Progress& progress = *fetch.progress;
    const int64_t total = progress.total;
    words[hash] = progress.unpacking ? "unpacking"
                                     : cat("downloading, ", progress.bytes / 1'000'000,
                                           total > 0 ? cat(" of ", total / 1'000'000) : "", " MB",
                                           progress.is_trying_again ? " from a source that is failing" : "");
  }
  return words;
}

}  // namespace fleet::node
