#include "node/ankor/core/install.h"

#include <algorithm>

#include "base/text.h"

namespace fleet::node::ankor {

namespace {

Result<std::string> build_in(const JobRunner::Outcome& outcome) {
  if (!outcome.problem.empty()) return Error{outcome.problem};
  const auto last = std::find_if(outcome.last_lines.rbegin(), outcome.last_lines.rend(),
                                 [](const std::string& line) { return is_digits(trim(line), 1, 20); });
  if (last == outcome.last_lines.rend()) return Error{"it printed no line of 1 to 20 digits"};
  return std::string(trim(*last));
}

// Compares build ids as text, since they may not fit in 64 bits.
bool is_later(const std::string& build, const std::string& than) {
  const auto padded = [](const std::string& digits) { return std::string(20 - digits.size(), '0') + digits; };
  return padded(build) > padded(than);
}

// What a line of an installer's output says, as `percent` and `message`.
// steamcmd prints " Update state (0x61) downloading, progress: 42.50 (1 / 2)", and most others a number with a %.
Json read_progress(std::string_view line) {
  constexpr std::string_view kNumber = "0123456789.";
  constexpr std::string_view kSteams = ", progress: ";
  std::string_view number;
  if (const size_t at = line.find(kSteams); at != std::string_view::npos) {
    number = line.substr(at + kSteams.size());
    number = number.substr(0, number.find_first_not_of(kNumber));
    line = line.substr(0, at);
    line.remove_prefix(line.find(')') + 1);
  } else if (const size_t sign = line.rfind('%'); sign != std::string_view::npos) {
    number = line.substr(0, sign);
    number.remove_prefix(number.find_last_not_of(kNumber) + 1);
  }
  const auto percent = parse_number(number);
  return {{"percent", percent <= 100 ? percent : std::nullopt}, {"message", wire::as_detail(trim(line))}};
}

}  // namespace

void Install::start(const Task& build_known) {
  if (job_runner_.can(JobKind::read_latest)) {
    read_latest();
    polling_.every(kPollPeriod, [this] { read_latest(); });
  }
  if (const auto job =
          job_runner_.resume(JobKind::install, [this](const JobRunner::Outcome& outcome) { finish(outcome); })) {
    begin(*job);
    return build_known();
  }
  read_version([this, build_known](const std::string& problem) {
    if (!problem.empty()) host_.note({Level::info, "the game is not installed: " + problem});
    host_.changed();
    build_known();
  });
}

void Install::read_version(std::function<void(const std::string&)> then) {
  if (!job_runner_.can(JobKind::install)) {
    build_ = "0";  // The game's files are the operator's to see to.
    return then("");
  }
  job_runner_.run({JobKind::read_version, random_.uuid()},
                  [this, then = std::move(then), number = ++version_reads_](const JobRunner::Outcome& outcome) {
                    if (number != version_reads_) return;
                    const auto build = build_in(outcome);
                    build_ = build ? *build : "";
                    then(build ? "" : "install.versionCommand: " + build.error().message);
                  });
}

void Install::check_latest() {
  if (!job_runner_.can(JobKind::read_latest) || scheduler_.now() < checked_at_ + kCheckGap) return;
  checked_at_ = scheduler_.now();
  read_latest();
}

void Install::read_latest() {
  if (is_reading_latest_) return;
  is_reading_latest_ = true;
  job_runner_.run({JobKind::read_latest, random_.uuid()}, [this](const JobRunner::Outcome& outcome) {
    is_reading_latest_ = false;
    const auto build = build_in(outcome);
    if (!build) return host_.note({Level::warn, "install.latestVersionCommand: " + build.error().message});
    latest_ = *build;
    host_.changed();
  });
}

bool Install::is_outdated() const { return host_.updates_itself() && !build_.empty() && is_later(latest_, build_); }

Result<> Install::admit_launch() const {
  if (build_.empty()) return Error{"the game is not installed", "cs2_not_installed"};
  if (is_outdated()) return Error{cat("build ", latest_, " is out, and this node has ", build_), "cs2_outdated"};
  return {};
}

void Install::update_if_due() {
  if (!is_outdated() || tried_ == latest_ || !host_.may_update()) return;
  tried_ = latest_;
  std::ignore = update("update", true);
}

Result<std::string> Install::update(const std::string& mode, bool is_automatic) {
  if (!job_runner_.can(JobKind::install)) {
    return Error{"the node's config has no install.command", "unsupported_request"};
  }
  if (const Result<> allowed = host_.may_update(); !allowed) return allowed.error();
  const Job job{.kind = JobKind::install, .id = random_.uuid(), .argument = mode, .is_automatic = is_automatic};
  job_runner_.run(job, [this](const JobRunner::Outcome& outcome) { finish(outcome); });
  begin(job);
  return job.id;
}

void Install::begin(const Job& job) {
  host_.note({Level::info, cat("update ", job.id, " (", job.argument, ") is running")});
  update_ = {job};
  last_line_.clear();
  if (job.argument == "reinstall") build_.clear();
  progress_.every(kProgressPeriod, [this] { report_progress(); });
  host_.changed();
}

void Install::report_progress() {
  const std::string line = job_runner_.last_line(update_->job);
  if (line == last_line_) return;
  last_line_ = line;
  host_.progress(Json{{"type", "cs2_update_progress"}, {"update_id", update_->job.id}}.merge(read_progress(line)));
}

void Install::finish(const JobRunner::Outcome& outcome) {
  report_progress();
  progress_.cancel();
  read_version([this, outcome](const std::string& no_version) {
    const std::string& problem = outcome.problem.empty() ? no_version : outcome.problem;
    update_->outcome = !outcome.was_seen ? "unobserved" : problem.empty() ? "completed" : "failed";
    if (update_->outcome == "failed") update_->detail = wire::as_detail(problem);
    if (update_->outcome == "completed") {
      host_.progress({{"type", "cs2_update_progress"},
                      {"update_id", update_->job.id},
                      {"percent", 100},
                      {"message", "install/update complete"}});
    }
    host_.note({problem.empty() ? Level::info : Level::warn,
                cat("update ", update_->job.id, ": ", problem.empty() ? "build " + build_ : problem)});
    host_.changed();
  });
}

Json Install::describe() const {
  Json update;
  if (update_) {
    update = {{"id", update_->job.id},
              {"mode", update_->job.argument},
              {"automatic", update_->job.is_automatic},
              {"outcome", Json::or_null(update_->outcome)},
              {"detail", Json::or_null(update_->detail)}};
  }
  return {
      {"build_id", Json::or_null(build_)}, {"latest_build_id", Json::or_null(latest_)}, {"update", std::move(update)}};
}

}  // namespace fleet::node::ankor
