#include "artifacts/upload_worker.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <algorithm>

#include "artifacts/find.h"
#include "io/log.h"

namespace fleet::artifacts {

namespace {

constexpr int kTooLarge = 413;
constexpr int kUnprocessable = 422;

// Looked up each time, since a rotated token is a new file. Our output may have been redirected to one too.
std::set<Inode> inodes_of(const std::vector<std::string>& paths) {
  std::set<Inode> inodes;
  const auto add = [&](int fd, const char* path) {
    if (struct statx facts{}; statx(fd, path, AT_EMPTY_PATH, STATX_INO, &facts) == 0) inodes.insert(Inode::of(facts));
  };
  for (const std::string& path : paths) add(AT_FDCWD, path.c_str());
  for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) add(fd, "");
  return inodes;
}

}  // namespace

UploadWorker::UploadWorker(io::Loop& main, Spool spool, Setup setup, Events events)
    : main_(main), spool_(std::move(spool)), setup_(std::move(setup)), events_(std::move(events)), timeout_(main) {
  worker_.loop().post([this] {
    if (const auto url = setup_.bucket ? setup_.bucket->endpoint : parse_url(setup_.settings.url)) {
      uploader_.emplace(worker_.loop(), Uploader::Target{*url, setup_.tls, setup_.settings.limit_mbit}, match_running_);
    }
    for (const auto& [id, artifact] : spool_.artifacts()) announce(id);
    upload_next();
  });
}

void UploadWorker::announce(const std::string& id, std::string_view state, const std::string& error) {
  Json description;
  if (const auto found = spool_.artifacts().find(id); found != spool_.artifacts().end()) {
    const Artifact& artifact = found->second;
    if (state.empty()) state = artifact.rejected ? "rejected" : "waiting";
    description = {{"id", id},
                   {"name", printable(artifact.name, Colours::remove, 255)},
                   {"size", artifact.size},
                   {"allocation_id", Json::or_null(artifact.allocation.str())},
                   {"spooled_at", artifact.spooled_at},
                   {"state", state},
                   {"error", Json::or_null(error)}};
  }
  const bool full =
      std::cmp_greater(spool_.bytes(), setup_.settings.max_spool_mb << 20) || spool_.artifacts().size() > kMaxFiles;
  main_.post([this, id, description, bytes = spool_.bytes(), full] {
    events_.changed(id, description);
    events_.level(bytes, full);
  });
}

void UploadWorker::report(const Artifact& artifact, bool is_uploaded) {
  if (artifact.allocation.empty() || (is_uploaded && unreported_.erase(artifact.id) > 0)) return;
  if (!is_uploaded) {
    reported_ = {artifact.allocation, reported_.first == artifact.allocation ? reported_.second + 1 : 1};
    if (reported_.second > kMaxReportedFiles) return static_cast<void>(unreported_.insert(artifact.id));
  }
  const wire::MatchFile file{.id = artifact.id,
                             .name = printable(artifact.name, Colours::remove, 255),
                             .size = static_cast<int64_t>(artifact.size),
                             .server = artifact.server,
                             .is_uploaded = is_uploaded,
                             .url = is_uploaded && setup_.bucket ? setup_.bucket->url_of(artifact) : ""};
  main_.post([this, match = artifact.allocation, file] { events_.filed(match, file); });
}

void UploadWorker::collect(const AllocationId& allocation, const config::Recycle& wipe,
                           std::function<void(const Result<>&)> done) {
  worker_.loop().post([this, allocation, wipe, done = std::move(done)] {
    main_.post([done, outcome = spool_files(allocation, wipe)] { done(outcome); });
    upload_next();
  });
}

bool UploadWorker::may_pass_over(const std::string& path, const Error& error, const config::Recycle& wipe) {
  constexpr size_t kMaxWarnings = 100;
  if ((error.code != "EACCES" && error.code != "EPERM") || wipe.reaches(path)) return false;
  if (passed_over_.size() < kMaxWarnings && passed_over_.insert(path).second) {
    log::warn("match files: passing over ", path, ": ", error.message);
  }
  return true;
}

Result<> UploadWorker::spool_files(const AllocationId& allocation, const config::Recycle& wipe) {
  const auto root = io::Folder::open(setup_.game_root.empty() ? "." : setup_.game_root);
  if (!root) return root.error().code == "ENOENT" ? Result<>() : root.error();  // A reinstall has yet to make it.
  const auto take = [&](const io::Folder& folder, const io::Entry& file, const std::string& path) {
    struct statx lower{};
    if (!setup_.build.empty()) statx(AT_FDCWD, cat(setup_.build, "/", path).c_str(), 0, STATX_BASIC_STATS, &lower);
    if (file.shows_through(lower)) return Result<>();
    Artifact artifact{.name = path,
                      .server = setup_.server,
                      .allocation = allocation,
                      .spooled_at = io::now(),
                      .size = file.facts.stx_size};
    Result<> taken = spool_.take(folder, file.name, artifact);
    if (taken) announce(artifact.id);
    if (taken) report(artifact, false);
    return taken;
  };
  return find_files(*root, {.patterns = setup_.settings.paths,
                            .avoided = inodes_of(setup_.own_files),
                            .found = take,
                            .may_pass_over = [&](const std::string& path, const Error& error) {
                              return may_pass_over(path, error, wipe);
                            }});
}

// Only the main loop may start a process and wait for it.
void UploadWorker::run_on_main_loop(const std::vector<std::string>& command, const CommandDone& done) {
  main_.post([this, command, done] {
    setup_.run_credential_process(command, [this, done](const Result<std::string>& output) {
      worker_.loop().post([done, output] { done(output); });
    });
  });
}

const Artifact* UploadWorker::take_next() {
  const auto& all = spool_.artifacts();
  for (auto fresh = all.upper_bound(newest_tried_); fresh != all.end(); ++fresh) {
    newest_tried_ = fresh->first;
    if (!fresh->second.rejected) return &fresh->second;
  }
  while (!failed_.empty() && io::now() >= retry_at_) {
    const auto again = all.find(failed_.front());
    failed_.pop_front();
    if (again != all.end()) return &again->second;
  }
  return nullptr;
}

void UploadWorker::upload_next() {
  if ((uploader_ && uploader_->is_busy()) || credentials_.is_busy()) return;
  const Artifact* next = uploader_ ? take_next() : nullptr;
  if (next == nullptr) {
    if (!failed_.empty()) return retry_.at(retry_at_, [this] { upload_next(); });
    const bool is_empty = spool_.artifacts().empty();
    if (is_finishing_ && (is_empty || !setup_.waits_for_rejected)) {
      main_.post([this, is_empty] { end_finish(is_empty); });
    }
    return;
  }
  const Artifact& artifact = *next;
  const auto done = [this, id = artifact.id](const Result<int>& status) { uploaded(id, status); };
  announce(artifact.id, "uploading");
  if (setup_.bucket) {
    return static_cast<void>(bucket_upload_.emplace(*uploader_, *setup_.bucket, credentials_, spool_, artifact, done));
  }
  net::Headers headers = {{"Fleet-Artifact-Id", artifact.id},
                          {"Fleet-Server-Id", percent_encode(artifact.server.str())},
                          {"Fleet-File-Name", percent_encode(artifact.name)}};
  if (!artifact.allocation.empty()) {
    headers.emplace_back("Fleet-Allocation-Id", percent_encode(artifact.allocation.str()));
  }
  if (!setup_.authorization.empty()) headers.emplace_back("Authorization", setup_.authorization);
  uploader_->send(spool_, artifact, std::move(headers), done);
}

void UploadWorker::uploaded(const std::string& id, const Result<int>& status) {
  std::string problem;
  if (const auto found = spool_.artifacts().find(id); found != spool_.artifacts().end()) {
    const std::string name = found->second.name;
    problem = status ? cat("the target answered ", *status) : status.error().message;
    if (status && *status / 100 == 2) {
      log::info("uploaded ", name);
      report(found->second, true);
      spool_.remove(id);
      backoff_.reset();
    } else if (!status && status.error().code == "ENOENT") {
      log::warn(name, " was removed from the spool by someone else");
      spool_.remove(id);
    } else if (status && (*status == kTooLarge || *status == kUnprocessable)) {
      log::warn("keeping and skipping ", name, ": ", problem);
      if (const Result<> marked = spool_.mark_rejected(id); !marked) log::warn(marked.error().message);
    } else {
      if (retry_at_ <= io::now()) retry_at_ = io::now() + (io::now() < hurried_until_ ? 1s : backoff_.next());
      failed_.push_back(id);
      log::warn("cannot upload ", name, ": ", problem, "; trying again in ", whole_seconds(retry_at_ - io::now()),
                " s");
    }
  }
  announce(id, "", problem);
  retry_.after(0ms, [this] { upload_next(); });
}

void UploadWorker::remove(const std::string& id) {
  worker_.loop().post([this, id] {
    unreported_.erase(id);
    spool_.remove(id);
    announce(id);
    upload_next();
  });
}

void UploadWorker::finish(Time deadline, Finished finished) {
  finished_ = std::move(finished);
  timeout_.at(deadline, [this] { give_up(); });
  worker_.loop().post([this] {
    is_finishing_ = true;
    hurried_until_ = io::now() + kStopTimeout;
    retry_at_ = {};
    upload_next();
  });
}

void UploadWorker::give_up() { end_finish(false); }

void UploadWorker::end_finish(bool is_spool_empty) {
  timeout_.cancel();
  if (finished_) std::exchange(finished_, nullptr)(is_spool_empty);
}

}  // namespace fleet::artifacts
