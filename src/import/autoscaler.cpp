// Agones's FleetAutoscaler, as a deployment's scale.

#include <absl/time/time.h>
#include <algorithm>

#include "base/text.h"
#include "import/fleet.h"

namespace fleet::import {

namespace {

constexpr int64_t kMostPercent = 99;

Json read_buffer(const YamlField& buffer) {
  for (const char* key : {"bufferSize", "maxReplicas"}) {
    if (!buffer[key]) buffer[key].fail("is required");
  }
  const int64_t max = buffer["maxReplicas"].integer_or(0, 0, kMostServers);
  return {{"ready", read_amount(buffer["bufferSize"], kMostPercent)},
          {"min", buffer["minReplicas"].integer_or(0, 0, max)},
          {"max", max}};
}

// Agones bounds the capacity of all its servers together, and keeps at least one.
Json read_room(const YamlField& policy, const Json& declared) {
  for (const char* key : {"bufferSize", "maxCapacity"}) {
    if (!policy[key]) policy[key].fail("is required");
  }
  const std::string name = policy["key"].text();
  const int64_t each = declared.find("name", name)["capacity"].integer();
  if (each == 0) {
    policy["key"].fail("names nothing that the fleet gives a capacity");
    return {};
  }
  const int64_t most = policy["maxCapacity"].integer_or(0, 0, INT64_MAX / 2);
  const int64_t max = std::clamp<int64_t>(most / each, 1, kMostServers);
  const int64_t min = std::clamp<int64_t>((policy["minCapacity"].integer_or(0, 0, most) + each - 1) / each, 1, max);
  return {{"counter", name}, {"ready", read_amount(policy["bufferSize"], kMostPercent)}, {"min", min}, {"max", max}};
}

// Go's form, such as "1h30m".
int64_t read_minutes(const YamlField& duration) {
  absl::Duration length;
  if (!absl::ParseDuration(duration.text(), &length) || length <= absl::ZeroDuration()) {
    duration.fail(R"(must be a duration, such as "1h30m")");
  }
  return absl::ToInt64Minutes(absl::Ceil(length, absl::Minutes(1)));
}

// Empty for a schedule that always applies.
Json read_period(const YamlField& schedule) {
  Json period = Json::object();
  for (const auto& [theirs, ours] : {std::pair{"start", "from"}, {"end", "until"}}) {
    if (const YamlField time = schedule["between"][theirs]) period.add(ours, time.text());
  }
  const YamlField active = schedule["activePeriod"];
  if (active["startCron"].text_or("").empty() || active["duration"].text_or("").empty()) {
    active.drop("without both a startCron and a duration, the policy holds for all of `between`");
    return period;
  }
  period.add("cron", active["startCron"].text()).add("minutes", read_minutes(active["duration"]));
  if (const std::string zone = active["timezone"].text_or(""); !zone.empty()) period.add("timezone", zone);
  return period;
}

// The policies of an autoscaler, in the order in which it tries them.
class Policies {
 public:
  explicit Policies(const Json& config) : config_(config) {}

  void read(const YamlField& policy, const Json& period = Json::object()) {
    if (!usual.is_null()) return policy.drop("an earlier policy always applies");
    // A link of a chain may have its policy beside its type, or under `policy`.
    if (!policy["type"] && policy["policy"]) return read(policy["policy"], period);
    const std::string type = policy["type"].text();
    if (type == "Buffer") return add(read_buffer(policy["buffer"]), period);
    if (type == "Counter") return add(read_room(policy["counter"], config_["counters"]), period);
    if (type == "List") return add(read_room(policy["list"], config_["lists"]), period);
    if (type == "Schedule" && period.members().empty()) {
      const YamlField schedule = policy["schedule"];
      return read((schedule["policy"] ? schedule : policy)["policy"], read_period(schedule));
    }
    if (type == "Schedule") return policy.drop("one schedule cannot be inside another");
    if (type != "Chain") {
      return policy.drop(cat("in place of a ", type, " policy, have your service PATCH the deployment's scale"));
    }
    for (const YamlField& link : policy["chain"].items()) {
      link["id"].take();
      read(link, period);
    }
  }

  Json usual;  // The first that always applies.
  Json::Array scheduled;

 private:
  void add(const Json& scale, Json period) {
    if (period.members().empty()) {
      usual = scale;
    } else {
      scheduled.push_back(period.merge(scale));
    }
  }

  const Json& config_;
};

}  // namespace

void apply_autoscaler(const YamlField& autoscaler, Json& deployment) {
  autoscaler["spec"]["sync"].take();  // Scaling here follows each event at once.
  Policies policies(deployment["config"]);
  policies.read(autoscaler["spec"]["policy"]);
  if (policies.usual.is_null()) {
    autoscaler.note(cat("leaves the fleet at its ", deployment["scale"]["max"].integer(), " replicas",
                        policies.scheduled.empty() ? "" : " while no schedule is active"));
  }
  Json scale = policies.usual.is_null() ? deployment["scale"] : policies.usual;
  for (Json& entry : policies.scheduled) {
    if (entry["counter"].is_null() && !scale["counter"].is_null()) entry.add("counter", "");
  }
  if (!policies.scheduled.empty()) scale.add("schedule", policies.scheduled);
  deployment.set("scale", scale);
}

}  // namespace fleet::import
