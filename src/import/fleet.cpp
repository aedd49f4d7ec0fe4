// Agones's Fleet, field by field.

#include "import/fleet.h"

#include <algorithm>

#include "base/text.h"
#include "config/config.h"
#include "wire/pod_template.h"

namespace fleet::import {

namespace {

constexpr int64_t kAgonesCapacity = 1000;  // Of a counter or list that names none.
constexpr int64_t kAnHour = 3600;
constexpr int64_t kADay = 24 * kAnHour;

std::string read_name(const YamlField& place) {
  constexpr size_t kLongest = 50;
  const std::string given = place.text();
  std::string name = lower(given).substr(0, kLongest);
  std::ranges::replace_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '-');
  name.erase(name.find_last_not_of('-') + 1);
  if (name.empty()) place.fail("must be a name");
  if (name != given) place.note("becomes " + name);
  return name;
}

// The tag, or else the start of the digest.
std::string version_of(std::string_view image) {
  constexpr size_t kDigestShown = 12;
  const auto parts = split(split(image, '/').back(), '@');
  if (const auto named = split(parts.front(), ':'); named.size() == 2) return std::string(named.back());
  return parts.size() == 2 ? std::string(split(parts.back(), ':').back().substr(0, kDigestShown)) : "latest";
}

std::string read_choice(const YamlField& place, std::span<const std::string_view> choices) {
  std::string choice = place.text_or(choices.front());
  if (std::ranges::count(choices, choice) == 0) {
    place.fail("must be one of " + join({choices.begin(), choices.end()}, ", "));
  }
  return choice;
}

Json read_ports(const YamlField& list) {
  Json ports = Json::array();
  for (const YamlField& one : list.items()) {
    const std::string policy = read_choice(one["portPolicy"], wire::kPortPolicies);
    const std::string name = one["name"].text_or("");
    Json port{{"name", !name.empty()           ? name
                       : ports.items().empty() ? "default"
                                               : cat("port", ports.items().size())},
              {"policy", policy},
              {"protocol", read_choice(one["protocol"], wire::kPortProtocols)}};
    for (const char* side : {"containerPort", "hostPort"}) {
      if (const int64_t number = one[side].integer_or(0, 0, UINT16_MAX); number != 0) port.add(side, number);
    }
    if (one["container"]) port.add("container", one["container"].text());
    if (one["range"].text_or("default") != "default") one["range"].drop("all ports come from kubernetes.ports");
    ports.push(std::move(port));
  }
  return ports;
}

int64_t read_capacity(const YamlField& place) {
  const int64_t capacity = place.integer_or(kAgonesCapacity, 0, INT64_MAX);
  if (capacity > config::kMaxCapacity) place.note(cat("becomes ", config::kMaxCapacity, ", the most that it can be"));
  return std::min(capacity, config::kMaxCapacity);
}

void read_counts(const YamlField& spec, Json& config) {
  Json& counters = config.at("counters");
  for (const YamlField& one : spec["counters"].members()) {
    const int64_t capacity = read_capacity(one["capacity"]);
    counters.push({{"name", one.key()}, {"capacity", capacity}, {"count", one["count"].integer_or(0, 0, capacity)}});
  }
  const int64_t players = spec["players"]["initialCapacity"].integer_or(0, 0, config::kMaxCapacity);
  if (players > 0 && counters.find("name", config::kPlayers).is_null()) {
    counters.push({{"name", config::kPlayers}, {"capacity", players}});
  }
  // For our own allocations and the matchmaker.
  if (counters.find("name", config::kSessions).is_null()) counters.push({{"name", config::kSessions}, {"capacity", 1}});
  for (const YamlField& one : spec["lists"].members()) {
    Json values = Json::array();
    for (const YamlField& value : one["values"].items()) values.push(value.text());
    config.at("lists").push({{"name", one.key()},
                             {"capacity", one["capacity"].integer_or(kAgonesCapacity, 0, wire::kMaxListCapacity)},
                             {"values", values}});
  }
}

Json read_config(const YamlField& spec) {
  Json config{{"integration", {{"profile", "agones"}}}};
  const auto carry = [&](const YamlField& from, const char* section, const char* key, int64_t most) {
    if (const int64_t number = from.integer_or(0, 0, most); number != 0) config.at(section).set(key, number);
  };
  const bool shares_network = spec["template"]["spec"]["hostNetwork"].is_true();
  for (const auto& [theirs, ours] : {std::pair{"httpPort", "sdkPort"}, {"grpcPort", "grpcPort"}}) {
    if (shares_network) {
      spec["sdkServer"][theirs].drop("with hostNetwork each pod gets a free port, which is in the SDK's variable");
    } else {
      carry(spec["sdkServer"][theirs], "integration", ours, UINT16_MAX);
    }
  }
  if (spec["sdkServer"]["logLevel"].text_or("Info") != "Info") {
    spec["sdkServer"]["logLevel"].drop("give the container fleet-agent a FLEET_LOG_LEVEL");
  }

  const YamlField health = spec["health"];
  if (health["disabled"].is_true()) config.at("health").set("check", "process");
  carry(health["periodSeconds"], "health", "intervalSeconds", kAnHour);
  carry(health["failureThreshold"], "health", "failures", 1000);
  carry(health["initialDelaySeconds"], "health", "initialDelaySeconds", kADay);
  carry(spec["template"]["spec"]["terminationGracePeriodSeconds"], "stop", "termTimeoutSeconds", kADay);
  read_counts(spec, config);
  return config;
}

Json read_texts(const YamlField& map) {
  Json texts;
  for (const YamlField& one : map.members()) texts.add(one.key(), one.text());
  return texts;
}

Json read_pod(const YamlField& server, const Json& labels, bool is_packed) {
  const YamlField pod = server["spec"]["template"];
  Json spec = Json::object();
  for (const YamlField& one : pod["spec"].members()) {
    const Json value = one.take();
    if (one.key() == "restartPolicy" && value != "Never") {
      one.drop("a pod that ends is replaced");
    } else if (one.key() != "terminationGracePeriodSeconds" ||
               value.integer() > kAnHour) {  // Here that is for a match.
      spec.add(one.key(), value);
    }
  }
  if (!is_packed && spec["affinity"].is_null()) spec.add("affinity", Json::object());

  const Json annotations = read_texts(server["metadata"]["annotations"]);
  if (!annotations.is_null()) {
    server["metadata"]["annotations"].note("go on the pod, but the game's SDK does not see them");
  }
  Json metadata = Json::object();
  for (const auto& [kind, of_server] : {std::pair{"labels", &labels}, {"annotations", &annotations}}) {
    const Json all = Json(*of_server).merge(read_texts(pod["metadata"][kind]));
    if (!all.is_null()) metadata.add(kind, all);
  }
  return {{"metadata", metadata}, {"spec", spec}};
}

Json read_rollout(const YamlField& strategy) {
  if (strategy["type"].text_or("RollingUpdate") != "RollingUpdate") {
    strategy["type"].drop("old servers leave only as new ones become ready");
  }
  const YamlField unavailable = strategy["rollingUpdate"]["maxUnavailable"];
  if (unavailable.take() != "25%") unavailable.drop("no old server leaves before its successor is ready");
  const YamlField surge = strategy["rollingUpdate"]["maxSurge"];
  // Agones waits for Ready() without end, and this is the longest that a deployment can.
  return {{"surge", surge ? read_amount(surge, 100) : "25%"}, {"readyTimeoutSeconds", kADay}};
}

Json read_meta(const YamlField& labels, const std::string& fleet) {
  Json meta;
  for (const YamlField& one : labels.members()) {
    if (one.key() == "deployment" || one.key() == "location") {
      one.note("goes on the pod, but allocations see Discovery's own label of that name");
    } else {
      meta.add(one.key(), one.text());
    }
  }
  return meta.set("agones.dev/fleet", fleet);
}

}  // namespace

YamlField name_in(const YamlField& fleet) {
  const YamlField metadata = fleet["metadata"];
  return metadata[!metadata["name"] && metadata["generateName"] ? "generateName" : "name"];
}

Json read_amount(const YamlField& place, int64_t most_percent) {
  Json value = place.take();
  if (value.as<std::string>() == nullptr) return place.integer_or(0, 0, config::kMaxCapacity);
  const std::string& text = value.text();
  const int64_t percent = text.ends_with('%') ? parse_integer(text.substr(0, text.size() - 1)).value_or(-1) : -1;
  if (percent < 0 || percent > most_percent) place.fail(cat("must be a number, or a share up to ", most_percent, "%"));
  return value;
}

Json read_fleet(const YamlField& fleet) {
  constexpr std::array<std::string_view, 2> kSchedulings = {"Packed", "Distributed"};
  const YamlField spec = fleet["spec"];
  const YamlField server = spec["template"];
  const YamlField containers = server["spec"]["template"]["spec"]["containers"];
  if (containers.items().empty()) containers.fail("must list the game's container");
  const std::string game =
      server["spec"]["container"].text_or(containers.items().empty() ? "" : containers.items().front()["name"].text());
  const int64_t replicas = spec["replicas"].integer_or(0, 0, kMostServers);
  server["spec"]["scheduling"].take();  // The fleet's own overrides it.
  server["spec"]["immutableReplicas"].take();
  if (const YamlField safe = server["spec"]["eviction"]["safe"]; safe.text_or("Never") != "Never") {
    safe.drop("a pod can be evicted exactly while it is not in use");
  }
  spec["priorities"].drop("the emptiest node gives its idle servers back first");
  Json config = read_config(server["spec"]);
  for (const char* key : {"labels", "annotations"}) {
    const Json texts = read_texts(spec["allocationOverflow"][key]);
    if (!texts.is_null()) config.at("game").at("onRetire").set(key, texts);
  }

  return {{"name", read_name(name_in(fleet))},
          {"provider", "kubernetes"},
          {"version", version_of(containers.take().find("name", game)["image"].text())},
          {"container", game},
          {"ports", read_ports(server["spec"]["ports"])},
          {"meta", read_meta(server["metadata"]["labels"], name_in(fleet).text())},
          {"config", config},
          {"scale", {{"ready", replicas}, {"min", replicas}, {"max", replicas}}},
          {"rollout", read_rollout(spec["strategy"])},
          {"template", read_pod(server, read_texts(server["metadata"]["labels"]),
                                read_choice(spec["scheduling"], kSchedulings) == "Packed")}};
}

}  // namespace fleet::import
