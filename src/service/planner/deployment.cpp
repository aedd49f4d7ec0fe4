#include "service/planner/deployment.h"

#include <algorithm>

#include "base/text.h"

namespace fleet::planner {

namespace {

constexpr Millis kWatchAfterRelease = 1h;

bool scales_alike(const Json& written, const Policy& policy) {
  const auto before = read_json(written, read_policy);
  return before && before->schedules == policy.schedules;
}

}  // namespace

Revision::Revision(int64_t its_number, wire::ServerTemplate its_template, Time now)
    : number(its_number), server_template(std::move(its_template)), created_at(now) {
  const config::Config config = config_of(server_template);
  for (const auto& [name, list] : config.lists) capacities[name] = list.capacity;
  for (const config::Counter& counter : config.effective_counters()) {
    if (!counter.is_assumed || !capacities.contains(counter.name)) capacities[counter.name] = counter.capacity;
  }
  term_timeout = config.stop.term_timeout;
  uploads_files = !config.artifacts.paths.empty() && !config.artifacts.url.empty();
  kind.keeps_files = !config.artifacts.paths.empty() && !uploads_files;
  has_private_labels = config.is_agones();
}

Deployment Deployment::set_aside(std::string name, std::string_view problem) {
  Deployment deployment{
      .name = std::move(name),
      .policy = *read_json(Json::object(), read_policy),
      .stage = Stage::failed,
      .why = cat("its stored record cannot be read (", problem,
                 "), so it is set aside and its servers are left alone. Deploy it again, or remove it"),
      .is_set_aside = true};
  // Every deployment has a target. This one is never started.
  deployment.revisions.emplace_back(
      0, wire::ServerTemplate{.version = "unknown", .command = {"false"}, .config = Json::object()}, Time());
  return deployment;
}

Deployment Deployment::missing(std::string name) {
  Deployment deployment = set_aside(std::move(name), "");
  deployment.is_missing = true;
  deployment.why =
      "its servers run, but the store does not have it: that has been lost, or Discovery was started on another. They "
      "are left alone. Deploy it again, restore a backup, or remove it";
  return deployment;
}

Deployment Deployment::emptied(int64_t last_revision, Time now) const {
  Deployment next{.name = name, .policy = policy};
  next.revisions.emplace_back(std::max<int64_t>(last_revision, 1), revisions.front().server_template, now);
  next.begin(next.revisions.front().number, Stage::removing, now);
  return next;
}

const Revision* Deployment::find(int64_t number) const {
  const auto found = std::ranges::find(revisions, number, &Revision::number);
  return found == revisions.end() ? nullptr : &*found;
}

const Revision* Deployment::fallback() const {
  const auto found = std::find_if(revisions.rbegin(), revisions.rend(),
                                  [this](const Revision& one) { return one.is_good && one.number < target; });
  return found == revisions.rend() ? nullptr : &*found;
}

const Revision* Deployment::candidate() const {
  if (stage > Stage::canary || fallback() == nullptr) return nullptr;
  return stage != Stage::failed || fallback()->is_lost ? find(target) : nullptr;
}

const Revision& Deployment::serving() const { return *(candidate() != nullptr ? fallback() : find(target)); }

const Revision* Deployment::previous(Time now) const {
  if (policy.keep_previous == 0s || stage == Stage::removing) return nullptr;
  const Revision& current = serving();
  const auto found = std::find_if(revisions.rbegin(), revisions.rend(), [&](const Revision& one) {
    return one.is_good && !one.is_lost && one.number < current.number &&
           one.server_template.version != current.server_template.version;
  });
  return found != revisions.rend() && now < kept_until(*found) ? &*found : nullptr;
}

bool Deployment::needs_version(const Launch& launch) const {
  const Revision* revision = find(launch.role.revision);
  return revision != nullptr && revision->superseded_at != Time() && launch.role.launched_at >= revision->superseded_at;
}

bool Deployment::protects(const Launch& launch) const {
  if (launch.role.revision == kLostRevision) return launch.role.launched_at > released_at;
  return stage <= Stage::canary && serving().is_lost && launch.role.revision <= serving().number;
}

Result<> Deployment::check_is_current(int64_t number) const {
  if (number == target) return {};
  const std::string fate = number == rejected ? cat("has been rolled back (", why, ")") : "is not the current one";
  return Error{cat("revision ", number, " ", fate, ": the deployment is at revision ", target), "revision_changed"};
}

void Deployment::apply(const DeploymentFile& file, Time now) {
  // What was undeployed is not to come back, though its record stays until its matches have ended.
  if (stage == Stage::removing) {
    for (Revision& revision : revisions) revision.is_good = false;
  }
  if (revisions.empty() || stage == Stage::removing || !scales_alike(policy_in_file, file.policy)) {
    policy = file.policy;
    policy_in_file = file.policy.written;
  } else {
    policy = *read_json(policy.written.set("rollout", file.policy.written["rollout"]), read_policy);
  }
  name = file.name;

  // A build is known by its hash, and a signed URL expires. With the new one in place, templates compare as they
  // should.
  const wire::Build& build = file.server_template.build;
  for (Revision& revision : revisions) {
    wire::Build& known = revision.server_template.build;
    if (!build.url.empty() && !known.url.empty() && known.sha256 == build.sha256) known.url = build.url;
  }

  if (candidate() != nullptr && serving().server_template == file.server_template) {
    std::ignore = roll_back("the earlier file was deployed again", now);
    released_at = now;
  } else if (revisions.empty() || find(target)->server_template != file.server_template) {
    add_revision(file.server_template, now);
  } else if (stage == Stage::failed || stage == Stage::removing) {
    begin(target, Stage::trial, now);
  } else if (stage == Stage::canary && policy.canary_percent == 0) {
    release(now);
  } else if (is_behind_its_servers()) {
    released_at = now;  // The operator wants the older release.
  }
}

void Deployment::try_beside_lost_servers(Time now) {
  revisions.front().is_good = true;
  revisions.front().is_lost = true;
  begin(target, Stage::trial, now);
}

bool Deployment::take_in(const Launch& adopted, Time now) {
  if (!protects(adopted)) return false;
  // It was deployed before its servers had dialled. They would fill its buffer, and so keep it from its trial.
  if (stage <= Stage::failed && fallback() == nullptr) {
    if (!revisions.front().is_lost) {
      revisions.insert(revisions.begin(), Revision(kLostRevision, revisions.front().server_template, now));
    }
    try_beside_lost_servers(now);
    return true;
  }
  if (lost_launch_at > released_at) return false;
  lost_launch_at = adopted.role.launched_at;
  return true;
}

void Deployment::add_revision(const wire::ServerTemplate& server_template, Time now) {
  if (stage == Stage::rolling || stage == Stage::complete) target_revision().is_watch_unfinished = now < watched_until;
  const int64_t number = revisions.empty() ? 1 : revisions.back().number + 1;
  revisions.emplace_back(number, server_template, now);
  begin(number, Stage::trial, now);
  // However many have failed since, the last good one stays, and so does one that matches may still ask for.
  if (revisions.size() > kKeptRevisions) {
    const auto may_go = [&](const Revision& one) { return &one != fallback() && &one != previous(now); };
    revisions.erase(std::ranges::find_if(revisions, may_go));
  }
}

void Deployment::begin(int64_t number, Stage first, Time now) {
  target = number;
  stage = first;
  since = now;
  watched_until = candidate() != nullptr ? kNever : Time();
  rejected = 0;
  why.clear();

  Revision& revision = target_revision();
  revision.superseded_at = Time();
  revision.is_watch_unfinished = revision.is_watch_unfinished && first == Stage::rolling && fallback() != nullptr;
  if (revision.is_watch_unfinished) {
    watched_until = now + kWatchAfterRelease;
  } else {
    revision.track_record = TrackRecord{.last_failure = std::move(revision.track_record.last_failure)};
  }
}

Time Deployment::judged_since() const { return find(target)->is_watch_unfinished ? find(target)->created_at : since; }

Revision& Deployment::target_revision() { return *std::ranges::find(revisions, target, &Revision::number); }

void Deployment::count(const Launch& ended) {
  const auto revision = std::ranges::find(revisions, ended.role.revision, &Revision::number);
  if (revision == revisions.end() || ended.created_at < revision->created_at) {
    return;  // It was an earlier deployment's.
  }
  revision->track_record.keep_if_last_failure(ended);
  if (revision->is_watch_unfinished || (revision->number == target && ended.created_at >= since)) {
    revision->track_record.count(ended);
  }
}

void Deployment::release(Time now) {
  stage = Stage::rolling;
  watched_until = std::min(watched_until, now + kWatchAfterRelease);
  released_at = now;
  if (revisions.front().is_lost) revisions.front().is_good = false;
  if (const Revision* last = fallback()) {
    std::ranges::find(revisions, last->number, &Revision::number)->superseded_at = now;
  }
  why.clear();
  target_revision().is_good = true;
}

void Deployment::passed_trial(Time now) {
  if (candidate() == nullptr || policy.canary_percent == 0) return release(now);
  stage = Stage::canary;
}

void Deployment::failed_trial(const std::string& reason, Time now) {
  if (roll_back(reason, now)) return;
  stage = Stage::failed;
  why = reason;
}

Result<> Deployment::promote(Time now) {
  if (stage == Stage::canary) release(now);
  if (stage == Stage::rolling || stage == Stage::complete) {
    return rejected == 0 ? Result<>() : Error{cat("revision ", rejected, " has been rolled back: ", why), "no_canary"};
  }
  return Error{
      stage == Stage::removing ? "it is being removed" : cat("no server of revision ", target, " is ready yet"),
      "no_canary"};
}

Result<> Deployment::roll_back(std::string reason, Time now) {
  if (stage == Stage::removing) return Error{"it is being removed", "no_earlier_revision"};
  if (fallback() == nullptr || fallback()->is_lost) {
    return Error{"no earlier revision is known to be good", "no_earlier_revision"};
  }
  const int64_t from = target;
  target_revision().is_good = false;
  begin(fallback()->number, Stage::rolling, now);
  rejected = from;
  why = std::move(reason);
  return {};
}

Result<> Deployment::roll_back_on_request(Time now) {
  const bool was_released = candidate() == nullptr;
  Result<> done = roll_back(kRequested, now);
  if (done && was_released) released_at = now;
  return done;
}

Json to_json(const Deployment& deployment) {
  const auto describe = [](const Revision& one) {
    return Json{{"number", one.number},
                {"recipe", to_json(one.server_template)},
                {"created_at", one.created_at},
                {"superseded_at", one.superseded_at},
                {"good", one.is_good},
                {"lost", one.is_lost},
                {"watch_unfinished", one.is_watch_unfinished},
                {"track_record", to_json(one.track_record)}};
  };
  return {{"name", deployment.name},
          {"revisions", Json::array_of(deployment.revisions, describe)},
          {"target", deployment.target},
          {"policy", deployment.policy.written},
          {"policy_in_file", deployment.policy_in_file},
          {"stage", name_of(deployment.stage, kStages)},
          {"since", deployment.since},
          {"released_at", deployment.released_at},
          {"lost_launch_at", deployment.lost_launch_at},
          {"watched_until", deployment.watched_until == kNever ? Json() : Json(deployment.watched_until)},
          {"rejected", deployment.rejected},
          {"why", deployment.why}};
}

Deployment read_deployment(const Field& record) {
  Deployment deployment{.name = record["name"].json().text(),
                        .target = record["target"].integer(1, INT32_MAX),
                        .policy = read_policy(record["policy"]),
                        .policy_in_file = record["policy_in_file"].json(),
                        .stage = record["stage"].choice<Stage>(kStages),
                        .since = record["since"].time(),
                        .released_at = (record["released_at"] ? record["released_at"] : record["since"]).time(),
                        .lost_launch_at = record["lost_launch_at"] ? record["lost_launch_at"].time() : Time(),
                        .watched_until = record["watched_until"] ? record["watched_until"].time() : kNever,
                        .rejected = record["rejected"].json().integer(),
                        .why = record["why"].json().text()};
  for (const Field& one : record["revisions"].items(SIZE_MAX)) {
    Revision& revision =
        deployment.revisions.emplace_back(one["number"].integer(Deployment::kLostRevision, INT32_MAX),
                                          wire::read_server_template(one["recipe"]), one["created_at"].time());
    revision.superseded_at = one["superseded_at"] ? one["superseded_at"].time() : Time();
    revision.is_good = one["good"].boolean();
    revision.is_lost = one["lost"].boolean_or(false);
    revision.is_watch_unfinished = one["watch_unfinished"].boolean_or(false);
    revision.track_record = read_track_record(one["track_record"]);
  }
  if (deployment.find(deployment.target) == nullptr) record["target"].fail("is not one of its revisions");
  return deployment;
}

Result<Deployment> parse_deployment(std::string_view stored) {
  const auto record = Json::parse_envelope(stored);
  return record ? read_json(*record, read_deployment) : record.error();
}

}  // namespace fleet::planner
