#include "service/providers/kubernetes/objects.h"

#include "base/text.h"
#include "net/sha256.h"
#include "service/providers/kubernetes/api_connection.h"
#include "service/providers/kubernetes/labels.h"

namespace fleet::kubernetes {

namespace {

// A cordon, the cluster autoscaler, Karpenter under both its names, an operator's word that the machine is off, and
// clouds' notices.
constexpr std::string_view kCordon = "node.kubernetes.io/unschedulable";
constexpr auto kLeavingTaints = std::to_array<std::string_view>(
    {kCordon, "ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "karpenter.sh/disruption",
     "node.kubernetes.io/out-of-service", "cloud.google.com/impending-node-termination",
     "aws-node-termination-handler/spot-itn", "aws-node-termination-handler/asg-lifecycle-termination",
     "aws-node-termination-handler/scheduled-maintenance"});

// A registry's words for an image that it does not have, or will not give.
constexpr auto kFinalRefusals =
    std::to_array<std::string_view>({"not found", "manifest unknown", "does not exist", "unauthorized", "denied",
                                     "forbidden", "no match for platform"});

const Json& of_type(const Json& list, std::string_view type) { return list.find("type", type); }

std::string reason_and_message(const Json& state) {
  const std::string message = as_words(state["message"]);
  return cat(as_words(state["reason"]), message.empty() ? "" : ": ", message);
}

std::vector<std::string> last_lines_of(const std::string& log) {
  std::vector<std::string> lines;
  for (const std::string_view line : split(trim(log), '\n')) {
    if (!line.empty()) lines.push_back(wire::as_detail(line));
  }
  if (lines.size() > wire::kMaxLastLines) lines.erase(lines.begin(), lines.end() - wire::kMaxLastLines);
  return lines;
}

// The kubelet tries everything again, and much passes by itself: a rate limit, a timeout, a registry's bad minute.
bool is_hopeless(const Json& waiting) {
  const std::string& reason = waiting["reason"].text();
  const std::string message = lower(waiting["message"].text());
  const auto says = [&](std::string_view words) { return message.find(words) != std::string::npos; };
  if (reason == "ErrImagePull" || reason == "ImagePullBackOff") return std::ranges::any_of(kFinalRefusals, says);
  if (reason == "CreateContainerConfigError") return !says("timed out");
  return reason == "InvalidImageName" || reason == "ErrImageNeverPull";
}

const Json& end_of(const Json& container) { return container["state"]["terminated"]; }
bool has_crashed(const Json& container) { return end_of(container)["exitCode"].integer() != 0; }

// Writes why a container will not run, or runs no more, unless there is a reason already.
void note_end(const Json& container, std::string& why, Pod& pod) {
  if (!why.empty() || !pod.exit_reason.empty()) return;
  if (const Json& waiting = container["state"]["waiting"]; is_hopeless(waiting)) why = reason_and_message(waiting);
  const Json& end = end_of(container);
  if (end.is_null()) return;
  const std::string reason = as_words(end["reason"]);
  why = cat("its container ", as_words(container["name"]),
            reason == "OOMKilled" ? " ran out of memory, and exited with status " : " exited with status ",
            end["exitCode"].integer(),
            reason.empty() || reason == "Error" || reason == "Completed" ? "" : cat(" (", reason, ")"));
  pod.last_lines = last_lines_of(end["message"].text());
}

ExitStatus read_exit_status(const Json& end) {
  ExitStatus status{.code = static_cast<int>(end["exitCode"].integer())};
  status.ran_out_of_memory = end["reason"] == "OOMKilled" && status.code != 0;  // Or only a child was killed.
  // It is cut to the second. A match that began within that second may have caused a crash, but was not completed.
  if (const auto at = parse_time(end["finishedAt"].text())) status.ended_at = *at + (status.code == 0 ? 0s : 1s);
  return status;
}

std::string why_it_waits(const Json& container, bool is_init) {
  const Json& waiting = container["state"]["waiting"];
  if (!waiting["message"].is_null()) return reason_and_message(waiting);
  const std::string name = as_words(container["name"]);
  if (is_init && !container["state"]["running"].is_null() && !container["ready"].is_true()) {
    return cat("its init container ", name, " has not finished");
  }
  if (waiting.is_null()) return "";
  return cat(as_words(waiting["reason"]), ": the image of its container ", name,
             " is being pulled, or its volumes or network are being set up");
}

void read_containers(const Json& status, const std::string& game_name, Pod& pod) {
  const Json& containers = status["containerStatuses"];
  const Json& game = containers.find("name", game_name);
  const Json& agent = containers.find("name", wire::PodTemplate::kAgentContainer);
  const bool game_runs = !game["state"]["running"].is_null();
  if (has_crashed(agent)) note_end(agent, pod.exit_reason, pod);  // The game's exit may only follow from that.
  note_end(game, pod.exit_reason, pod);
  note_end(agent, pod.exit_reason, pod);
  for (const Json& one : status["initContainerStatuses"].items()) {
    const bool has_failed = status["phase"] == "Failed" && has_crashed(one);
    if (!game_runs && (has_failed || !one["state"]["waiting"].is_null())) note_end(one, pod.exit_reason, pod);
    if (!game_runs && pod.waiting_reason.empty()) pod.waiting_reason = why_it_waits(one, true);
  }
  if (pod.waiting_reason.empty()) pod.waiting_reason = why_it_waits(game, false);
  for (const Json& one : containers.items()) {
    if (has_crashed(one) || end_of(one).is_null()) note_end(one, pod.helper_failure, pod);
    if (pod.waiting_reason.empty()) pod.waiting_reason = why_it_waits(one, false);
  }
  if (!end_of(game).is_null()) pod.game_exit = read_exit_status(end_of(game));
  const std::string& awaits = game["state"]["waiting"]["reason"].text();
  pod.is_being_prepared = pod.exit_reason.empty() && (awaits == "ContainerCreating" || awaits == "PodInitializing");
  pod.has_sidecar_ended = !end_of(agent).is_null();
  pod.has_lost_agent = game_runs && has_crashed(agent);
}

void note_running(const Json& status, const std::string& agents_container, Pod& pod) {
  for (const char* kind : {"containerStatuses", "initContainerStatuses"}) {
    for (const Json& one : status[kind].items()) {
      if (one["state"]["running"].is_null()) continue;
      if (one["name"].text() == agents_container) {
        pod.agent_runs = true;
      } else {
        pod.others_running.push_back(as_words(one["name"]));
      }
    }
  }
}

// Empty too if it has another $, since the kubelet would not leave that as it is.
std::string read_token_before_key(const Json& container) {
  for (const Json& variable : container["env"].items()) {
    const std::string& value = variable["value"].text();
    if (variable["name"] != "FLEET_TOKEN" || !value.ends_with(kKeyInToken)) continue;
    const size_t length = value.size() - kKeyInToken.size();
    if (value.find('$') == length) return value.substr(0, length);
  }
  return "";
}

bool tolerates(const Json& toleration, const Json& taint) {
  const auto is_any_or_its = [&](const char* key) {
    return toleration[key].text().empty() || toleration[key] == taint[key];
  };
  return is_any_or_its("key") && is_any_or_its("effect") &&
         (toleration["operator"] == "Exists" || toleration["value"].text() == taint["value"].text());
}

}  // namespace

std::optional<Time> parse_time(std::string_view text) {
  constexpr size_t kToTheSecond = 19;
  if (text.size() <= kToTheSecond || text[10] != 'T') return std::nullopt;
  const auto number = [](std::string_view digits) { return static_cast<int>(parse_integer(digits).value_or(0)); };
  const auto date =
      std::chrono::year(number(text.substr(0, 4))) / number(text.substr(5, 2)) / number(text.substr(8, 2));
  if (!date.ok()) return std::nullopt;
  const auto hours_and_minutes = [&](std::string_view clock) {
    return (number(clock.substr(0, 2)) * 1h) + (number(clock.substr(3, 2)) * 1min);
  };
  Time time = std::chrono::sys_days(date) + hours_and_minutes(text.substr(11)) + Seconds(number(text.substr(17, 2)));

  const size_t zone = text.find_first_of("Z+-", kToTheSecond);
  if (zone == std::string_view::npos) return std::nullopt;
  if (text[kToTheSecond] == '.') {
    time += Millis(number(cat(text.substr(kToTheSecond + 1, zone - kToTheSecond - 1), "000").substr(0, 3)));
  }
  if (text[zone] == 'Z') return time;
  if (text.size() - zone != std::string_view("+00:00").size()) return std::nullopt;
  return time - (hours_and_minutes(text.substr(zone + 1)) * (text[zone] == '+' ? 1 : -1));
}

Machine read_machine(const Json& node, Time now) {
  const Json& status = node["status"];
  Machine machine{.is_being_deleted = !node["metadata"]["deletionTimestamp"].is_null(),
                  .cut_off_at = of_type(status["conditions"], "Ready")["status"] == "True" ? kNever : now};
  // A cordon's own taint follows a moment later.
  if (node["spec"]["unschedulable"].is_true()) {
    machine.leaving_taints.push_back({{"key", kCordon}, {"effect", "NoSchedule"}});
  }
  for (const Json& taint : node["spec"]["taints"].items()) {
    const bool is_leaving = std::ranges::count(kLeavingTaints, taint["key"].text()) > 0;
    if (is_leaving && taint["effect"] != "PreferNoSchedule") machine.leaving_taints.push_back(taint);
  }
  for (const char* type : {"ExternalIP", "ExternalDNS", "InternalIP", "InternalDNS", "Hostname"}) {
    if (machine.address.empty()) machine.address = of_type(status["addresses"], type)["address"].text();
  }
  return machine;
}

SeenPod read_pod(const Json& pod) {
  const Json& metadata = pod["metadata"];
  const Json& spec = pod["spec"];
  const Json& status = pod["status"];
  const bool is_terminating = !metadata["deletionTimestamp"].is_null();
  SeenPod seen{.app = metadata["annotations"][kAppAnnotation].text(),
               .facts = {.launch = wire::LaunchId(metadata["labels"][kLaunchLabel].text()),
                         .store = metadata["labels"][kStoreLabel].text(),
                         .machine = spec["nodeName"].text(),
                         .is_marked = metadata["labels"][kInUseLabel] == "true",
                         .is_terminating = is_terminating,
                         .grace = Seconds((is_terminating ? metadata["deletionGracePeriodSeconds"]
                                                          : spec["terminationGracePeriodSeconds"])
                                              .integer())},
               .tolerations = spec["tolerations"]};
  for (const char* kind : {"containers", "initContainers"}) {
    for (const Json& container : spec[kind].items()) {
      for (const Json& port : container["ports"].items()) {
        seen.host_ports.insert(static_cast<uint16_t>(port["hostPort"].integer()));
      }
    }
  }
  seen.game_container = metadata["annotations"][kGameAnnotation].text();

  Pod& facts = seen.facts;
  facts.has_sidecar = !spec["containers"].find("name", wire::PodTemplate::kAgentContainer).is_null();
  if (const auto written = Json::parse(metadata["annotations"][kRoleAnnotation].text())) {
    if (const auto role = read_json(*written, wire::read_role)) facts.role = *role;
  }
  if (const Json& scheduled = of_type(status["conditions"], "PodScheduled");
      scheduled["status"] == "False" && facts.machine.empty()) {
    facts.waiting_reason = reason_and_message(scheduled);
    facts.lacks_room = scheduled["reason"] == "Unschedulable";
  }
  const bool is_over = status["phase"] == "Failed" || status["phase"] == "Succeeded";
  if (is_over) facts.exit_reason = reason_and_message(status);
  read_containers(status, seen.game_container, facts);
  note_running(status, seen.agents_container(), facts);
  seen.token_before_key = read_token_before_key(spec["containers"].find("name", seen.agents_container()));
  if (is_over && facts.exit_reason.empty()) facts.exit_reason = "its pod has ended";
  return seen;
}

std::string SeenPod::agents_container() const {
  return facts.has_sidecar ? std::string(wire::PodTemplate::kAgentContainer) : game_container;
}

bool SeenPod::was_made_for_another(std::string_view key) const {
  if (key.empty() || token_before_key.empty() || facts.role.token_hash.empty()) return false;
  return net::sha256_hex(cat(token_before_key, key)) != facts.role.token_hash;
}

// One that tolerates the taint would only be replaced by another on the same machine.
Pod SeenPod::on(const Machine& machine) const {
  Pod pod = facts;
  pod.address = machine.address;
  const auto repels = [this](const Json& taint) {
    return std::ranges::none_of(tolerations.items(), [&](const Json& one) { return tolerates(one, taint); });
  };
  pod.is_cordoned = machine.is_being_deleted || std::ranges::any_of(machine.leaving_taints, repels);
  pod.cut_off_at = machine.cut_off_at;
  return pod;
}

}  // namespace fleet::kubernetes
