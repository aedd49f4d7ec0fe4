// Agones's FleetAutoscaler, as a deployment's scale.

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

// Null for one that has no like here.
Json read_policy(const YamlField& policy, const Json& config) {
  const std::string type = policy["type"].text();
  if (type == "Buffer") return read_buffer(policy["buffer"]);
  if (type == "Counter") return read_room(policy["counter"], config["counters"]);
  if (type == "List") return read_room(policy["list"], config["lists"]);
  if (type != "Chain") {
    policy.drop(type == "Schedule"
                    ? "for a schedule, have a cron job call `fleetctl scale`"
                    : cat("in place of a ", type, " policy, have your service PATCH the deployment's scale"));
    return {};
  }
  Json first;
  for (const YamlField& link : policy["chain"].items()) {
    link["id"].take();
    if (first.is_null()) {
      first = read_policy(link, config);
    } else {
      link.drop("an earlier policy always applies");
    }
  }
  return first;
}

}  // namespace

void apply_autoscaler(const YamlField& autoscaler, Json& deployment) {
  autoscaler["spec"]["sync"].take();  // Scaling here follows each event at once.
  const Json scale = read_policy(autoscaler["spec"]["policy"], deployment["config"]);
  if (scale.is_null()) {
    return autoscaler.note(cat("leaves the fleet at its ", deployment["scale"]["max"].integer(), " replicas"));
  }
  deployment.set("scale", scale);
}

}  // namespace fleet::import
