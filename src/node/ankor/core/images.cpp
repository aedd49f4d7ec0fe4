#include "node/ankor/core/images.h"

#include "base/text.h"

namespace fleet::node::ankor {

namespace {

Error image_missing() { return {"this node has not pulled that image", "image_missing"}; }

Json digest_in(const std::vector<std::string>& lines) {
  constexpr std::string_view kScheme = "sha256:";
  Json digest;
  for (const std::string_view line : lines) {
    const size_t at = line.rfind(kScheme);
    if (at != std::string_view::npos && is_sha256(trim(line.substr(at + kScheme.size())))) {
      digest = trim(line.substr(at));
    }
  }
  return digest;
}

}  // namespace

Json Images::Switch::describe() const {
  if (image.empty()) return {};
  return {{"image", image},
          {"step", Json::or_null(step)},
          {"outcome", Json::or_null(outcome)},
          {"detail", Json::or_null(detail)}};
}

Images::Images(Scheduler& scheduler, JobRunner& job_runner, const Start& start, Host host, uint64_t seed)
    : job_runner_(job_runner),
      host_(std::move(host)),
      random_(seed),
      configured_(start.game_image),
      game_(start.saved["configured"] == configured_ ? start.saved["game"].text() : configured_),
      pulled_(start.saved["pulled"].items()),
      soon_(scheduler) {
  const auto read_programs = [&](const char* key) {
    return Programs{start.saved[key]["job"].text(), start.saved[key]["image"].text()};
  };
  if (!start.programs.empty() && read_programs("programs").job == start.programs) programs_ = read_programs("programs");
  const Json& failure = start.saved["failure"];
  programs_switch_ = {
      .image = failure["image"].text(), .outcome = failure["outcome"].text(), .detail = failure["detail"].text()};

  const Programs candidate = read_programs("candidate");
  if (candidate.job.empty()) return;
  programs_switch_ = {candidate.image, "switching"};
  if (candidate.job == start.programs) programs_ = candidate;
  if (start.is_on_trial) return;  // A trial saves nothing, so that a failed one leaves no trace.
  const std::string problem = start.trial_problem.empty() ? "its trial was interrupted" : start.trial_problem;
  programs_switch_ = candidate.job == start.programs
                         ? Switch{.image = candidate.image, .outcome = "completed"}
                         : Switch{.image = candidate.image, .outcome = "failed", .detail = wire::as_detail(problem)};
  std::ignore = save();
}

void Images::start() {
  if (const auto job = job_runner_.resume(JobKind::pull_image, [this](const auto& outcome) { game_pulled(outcome); })) {
    begin(game_switch_, {job->argument, "pulling"});
  }
  if (const auto job =
          job_runner_.resume(JobKind::pull_programs, [this](const auto& outcome) { programs_pulled(outcome); })) {
    candidate_ = {job->id, job->argument};
    begin(programs_switch_, {job->argument, "pulling"});
  }
}

Json Images::describe_game() const {
  return {{"image", game_},
          {"image_id", Json(pulled_).find("image", game_)["id"]},
          {"image_update", game_switch_.describe()}};
}

Result<> Images::save() const {
  const auto describe = [](const Programs& one) { return Json{{"job", one.job}, {"image", one.image}}; };
  return job_runner_.save({{"format", kFormat},
                           {"configured", configured_},
                           {"game", game_},
                           {"pulled", pulled_},
                           {"programs", describe(programs_)},
                           {"candidate", programs_switch_.step == "switching" ? describe(candidate_) : Json()},
                           {"failure", programs_switch_.detail.empty() ? Json() : programs_switch_.describe()}});
}

Result<> Images::check(JobKind kind, const std::string& image) const {
  if (!job_runner_.can(kind)) {
    return Error{
        cat("the node's config has no ", kind == JobKind::pull_image ? "image.pullCommand" : "selfUpdate.command"),
        "unsupported_request"};
  }
  if (Result<> allowed = host_.may_switch(); !allowed) return allowed;
  if (job_runner_.allows(kind, image)) return {};
  return Error{cat("the node's config does not list that image's repository in ",
                   kind == JobKind::pull_image ? "image.allow" : "selfUpdate.allow"),
               "image_not_allowed"};
}

void Images::begin(Switch& which, Switch now) {
  which = std::move(now);
  host_.changed();
}

void Images::end(Switch& which, std::string_view outcome, const std::string& problem) {
  which = {.image = which.image, .outcome = std::string(outcome), .detail = wire::as_detail(problem)};
  host_.note({problem.empty() ? Level::info : Level::warn,
              cat("the switch to ", which.image, ": ", problem.empty() ? outcome : problem)});
  std::ignore = save();
  host_.changed();
}

wire::Reply Images::switch_game(const std::string& image, bool pulls) {
  if (const Result<> allowed = check(JobKind::pull_image, image); !allowed) return allowed.error();
  if (pulls) {
    job_runner_.run({JobKind::pull_image, random_.uuid(), image},
                    [this](const auto& outcome) { game_pulled(outcome); });
  } else if (image == configured_ || image == game_ || !Json(pulled_).find("image", image).is_null()) {
    soon_.after(0ms, [this] { use_game(); });
  } else {
    return image_missing();
  }
  begin(game_switch_, {image, pulls ? "pulling" : "switching"});
  return Json{{"image", image}, {"step", game_switch_.step}};
}

void Images::game_pulled(const JobRunner::Outcome& outcome) {
  if (!outcome.problem.empty()) return end(game_switch_, "pull_failed", outcome.problem);
  std::erase_if(pulled_, [this](const Json& one) { return one["image"] == game_switch_.image; });
  if (pulled_.size() >= kRememberedPulls) pulled_.erase(pulled_.begin());
  pulled_.push_back({{"image", game_switch_.image}, {"id", digest_in(outcome.last_lines)}});
  use_game();
}

void Images::use_game() {
  const std::string before = std::exchange(game_, game_switch_.image);
  const Result<> saved = save();
  if (saved) return end(game_switch_, "completed");
  game_ = before;
  end(game_switch_, "failed", saved.error().message);
}

wire::Reply Images::switch_programs(const std::string& image, bool pulls) {
  if (const Result<> allowed = check(JobKind::pull_programs, image); !allowed) return allowed.error();
  if (!pulls) {
    return image == programs_.image ? wire::Reply(Json{{"image", image}, {"step", "unchanged"}}) : image_missing();
  }
  candidate_ = {random_.uuid(), image};
  job_runner_.run({JobKind::pull_programs, candidate_.job, image},
                  [this](const auto& outcome) { programs_pulled(outcome); });
  begin(programs_switch_, {image, "pulling"});
  return Json{{"image", image}, {"step", "pulling"}};
}

void Images::programs_pulled(const JobRunner::Outcome& outcome) {
  if (!outcome.problem.empty()) return end(programs_switch_, "pull_failed", outcome.problem);
  if (job_runner_.are_our_programs(candidate_.job)) return end(programs_switch_, "unchanged");
  programs_switch_.step = "switching";
  if (const Result<> saved = save(); !saved) return end(programs_switch_, "failed", saved.error().message);
  host_.changed();
  job_runner_.try_programs(candidate_.job);
}

}  // namespace fleet::node::ankor
