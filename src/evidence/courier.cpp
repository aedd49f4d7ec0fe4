#include "evidence/courier.h"

#include <sys/stat.h>
#include <unistd.h>
#include <algorithm>
#include <cstdlib>

#include "io/file_identity.h"
#include "io/log.h"
#include "wire/evidence.h"

namespace fleet::evidence {

using artifacts::Artifact;

namespace {

// A crash ends all of a server's matches, and a spool has one id for each file.
AllocationId as_one_id(const Matches& matches) {
  std::vector<std::string> ids;
  for (const AllocationId& match : matches) ids.push_back(percent_encode(match.str()));
  return AllocationId(join(ids, ","));
}

Artifact artifact_for(std::string_view kind, const ServerId& server, const Matches& matches, uint64_t size) {
  return {.name = std::string(kind),
          .server = server,
          .allocation = as_one_id(matches),
          .spooled_at = io::now(),
          .size = size};
}

std::string problem_in(const Result<net::HttpAnswer>& answer) {
  if (!answer) return answer.error().message;
  const auto body = Json::parse(answer->body);
  const std::string message = body ? (*body)["message"].text() : "";
  return message.empty() ? cat("Discovery answered ", answer->status) : message;
}

}  // namespace

Courier::Courier(io::Loop& loop, Setup setup, const std::atomic<bool>& is_match_running, Events events)
    : setup_(std::move(setup)),
      events_(std::move(events)),
      uploader_(loop, {setup_.discovery, setup_.tls, kLimitMbit}, is_match_running),
      next_(loop) {}

Courier::~Courier() {
  if (spool_ && setup_.spool.empty()) log::warn("a match's log or core has not reached Discovery: see ", folder_);
}

// The folder is the agent's own, so the game cannot enter it. Its group lets the worker move the game's files in.
Result<> Courier::open_spool() {
  if (spool_) return {};
  folder_ = setup_.spool.empty() ? setup_.scratch + "/fleet-evidence-XXXXXX" : setup_.spool;
  {
    const auto identity = io::FileIdentity::own();
    const bool is_there = setup_.spool.empty() ? mkdtemp(folder_.data()) != nullptr
                                               : mkdir(folder_.c_str(), S_IRWXU) == 0 || errno == EEXIST;
    if (!is_there) return io::system_error("cannot make a folder in ", setup_.scratch);
    if (getuid() != geteuid()) chmod(folder_.c_str(), S_IRWXU | S_IRWXG);
  }
  auto spool = artifacts::Spool::open(folder_);
  if (!spool) return spool.error();
  spool_.emplace(std::move(*spool));
  return {};
}

void Courier::close_empty_spool() {
  spool_.reset();
  const auto identity = io::FileIdentity::own();
  if (!folder_.empty()) rmdir(std::exchange(folder_, "").c_str());
}

void Courier::resume() {
  if (const Result<> opened = open_spool(); !opened) log::warn("logs and cores: ", opened.error().message);
  send_next();
}

void Courier::hurry(Millis patience) {
  patience_ = patience;
  backoff_.reset();
  send_next();
}

Result<> Courier::check_room(std::string_view kind, uint64_t size) const {
  size_t files = 0;
  for (const auto& [id, artifact] : spool_->artifacts()) {
    if (artifact.name != kind) continue;
    ++files;
    size += artifact.size;
  }
  const bool has_room =
      kind == wire::kKeptCore ? files < kMaxWaitingCores : files < kMaxWaitingLogs && size <= kMaxWaitingLogBytes;
  return has_room ? Result<>() : Error{cat(files, " earlier ones were still waiting for Discovery")};
}

void Courier::send(std::string_view kind, const Matches& matches, uint64_t size, const Put& put) {
  Artifact artifact = artifact_for(kind, setup_.server, matches, size);
  Result<> spooled = open_spool();
  if (spooled) spooled = check_room(kind, size);
  if (spooled) spooled = put(*spool_, artifact);
  spooled ? report(artifact, false) : explain_lack(kind, matches, spooled.error().message);
  if (!next_.armed()) send_next();
}

void Courier::explain_lack(std::string_view kind, const Matches& matches, const std::string& problem) const {
  Artifact nothing = artifact_for(kind, setup_.server, matches, 0);
  nothing.id = nothing.name;
  report(nothing, false, problem);
}

void Courier::report(const Artifact& artifact, bool is_uploaded, const std::string& problem) const {
  if (!problem.empty()) log::warn("the match's ", artifact.name, " is not kept: ", problem);
  const wire::MatchFile file{.id = artifact.id,
                             .name = artifact.name,
                             .size = static_cast<int64_t>(artifact.size),
                             .server = artifact.server,
                             .is_uploaded = is_uploaded,
                             .is_evidence = true,
                             .problem = printable(problem, Colours::remove, wire::kMaxProblemLength)};
  for (const std::string_view match : split(artifact.allocation.str(), ',')) {
    if (!match.empty()) events_.filed(AllocationId(percent_decode(match)), file);
  }
}

// A log does not wait behind a core. A file's last part goes first, since that tells Discovery whether it has room.
void Courier::send_next() {
  if (uploader_.is_busy()) return;
  next_.cancel();
  if (!spool_ || spool_->artifacts().empty()) {
    close_empty_spool();
    return events_.emptied();
  }
  const auto is_core = [](const auto& entry) { return entry.second.name == wire::kKeptCore; };
  const Artifact& artifact = std::ranges::min_element(spool_->artifacts(), {}, is_core)->second;
  const std::string id = artifact.id;
  const auto token = setup_.token();
  if (!token) return answered(id, token.error());

  constexpr size_t kMaxRefusalBytes = 4096;
  const int64_t part =
      std::max<int64_t>(wire::evidence_parts(static_cast<int64_t>(artifact.size)) - 1 - sent_parts_[id], 0);
  const uint64_t offset = part * wire::kEvidencePartBytes;
  const std::string target = cat(setup_.discovery.target, wire::kEvidencePrefix, percent_encode(artifact.server.str()),
                                 "/", id, "/", percent_encode(artifact.name), "/", part);
  uploader_.send_part(*spool_, id, offset, std::min<uint64_t>(wire::kEvidencePartBytes, artifact.size - offset),
                      {.method = "PUT",
                       .target = target,
                       .headers = {{"Authorization", "Bearer " + *token}},
                       .max_answer_bytes = kMaxRefusalBytes},
                      [this, id](const Result<net::HttpAnswer>& answer) { answered(id, answer); });
}

void Courier::answered(const std::string& id, const Result<net::HttpAnswer>& answer) {
  const Artifact& artifact = spool_->artifacts().at(id);
  const Time now = io::now();
  const bool is_stored = answer && answer->ok();
  const bool is_final = answer ? answer->status == 400 || answer->status == 422 : answer.error().code == "ENOENT";
  failing_since_ = is_stored || is_final || !setup_.is_linked() ? kNever : std::min(failing_since_, now);

  Millis wait = 0ms;
  if (is_stored) {
    backoff_.reset();
    if (++sent_parts_[id] >= wire::evidence_parts(static_cast<int64_t>(artifact.size))) settle(id, "");
  } else if (is_final || std::max(failing_since_, artifact.spooled_at) <= now - patience_ ||
             artifact.spooled_at <= now - kLongestWait) {
    settle(id, problem_in(answer));
  } else {
    wait = std::min(backoff_.next(), patience_ / 4);
    log::warn("cannot send a match's ", artifact.name, ": ", problem_in(answer), "; trying again in ",
              whole_seconds(wait), " s");
  }
  next_.after(wait, [this] { send_next(); });
}

void Courier::settle(const std::string& id, const std::string& problem) {
  report(spool_->artifacts().at(id), problem.empty(), problem);
  sent_parts_.erase(id);
  spool_->remove(id);
}

}  // namespace fleet::evidence
