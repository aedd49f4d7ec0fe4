#include "service/providers/kubernetes/objects.h"

#include "base/text.h"
#include "service/providers/kubernetes/api_connection.h"
#include "service/providers/kubernetes/labels.h"

namespace fleet::kubernetes {

namespace {

// The kubelet would try these again for ever, on the same machine.
constexpr std::array<std::string_view, 5> kHopeless = {"ErrImagePull", "ImagePullBackOff", "InvalidImageName",
                                                       "ErrImageNeverPull", "CreateContainerConfigError"};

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

// Of a container that the server cannot do without.
void note_end(const Json& container, Pod& pod) {
  if (!pod.exit_reason.empty()) return;
  if (const Json& waiting = container["state"]["waiting"];
      std::ranges::count(kHopeless, waiting["reason"].text()) > 0) {
    pod.exit_reason = reason_and_message(waiting);
  }
  const Json& end = container["state"]["terminated"];
  if (end.is_null()) return;
  const std::string reason = as_words(end["reason"]);
  pod.exit_reason =
      cat("its container ", as_words(container["name"]), " exited with status ", end["exitCode"].integer(),
          reason.empty() || reason == "Error" || reason == "Completed" ? "" : cat(" (", reason, ")"));
  pod.last_lines = last_lines_of(end["message"].text());
}

void read_containers(const Json& status, const std::string& game_name, Pod& pod) {
  const Json& containers = status["containerStatuses"];
  const Json& game = containers.find("name", game_name);
  const Json& agent = containers.find("name", wire::PodTemplate::kAgentContainer);
  const bool game_runs = !game["state"]["running"].is_null();
  const bool agent_has_crashed = agent["state"]["terminated"]["exitCode"].integer() != 0;
  if (agent_has_crashed) note_end(agent, pod);  // The game's exit may only follow from that.
  note_end(game, pod);
  note_end(agent, pod);
  for (const Json& one : status["initContainerStatuses"].items()) {
    const bool has_failed = status["phase"] == "Failed" && one["state"]["terminated"]["exitCode"].integer() != 0;
    if (!game_runs && (has_failed || !one["state"]["waiting"].is_null())) note_end(one, pod);
  }
  if (const Json& end = game["state"]["terminated"]; !end.is_null()) {
    pod.game_exit = static_cast<int>(end["exitCode"].integer());
  }
  if (const Json& waiting = game["state"]["waiting"]; !waiting["message"].is_null()) {
    pod.waiting_reason = reason_and_message(waiting);
  }
  pod.has_lost_agent = game_runs && agent_has_crashed;
}

bool tolerates_cordon(const Json& toleration) {
  const std::string& key = toleration["key"].text();
  const std::string& effect = toleration["effect"].text();
  return (key.empty() || key == "node.kubernetes.io/unschedulable") && (effect.empty() || effect == "NoSchedule");
}

}  // namespace

Machine read_machine(const Json& node, Time now) {
  const Json& status = node["status"];
  Machine machine{.is_cordoned = node["spec"]["unschedulable"].is_true(),
                  .cut_off_at = of_type(status["conditions"], "Ready")["status"] == "True" ? kNever : now};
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
                         .machine = spec["nodeName"].text(),
                         .is_marked = metadata["labels"][kInUseLabel] == "true",
                         .is_terminating = is_terminating,
                         .grace = Seconds((is_terminating ? metadata["deletionGracePeriodSeconds"]
                                                          : spec["terminationGracePeriodSeconds"])
                                              .integer())},
               .tolerates_cordon = std::ranges::any_of(spec["tolerations"].items(), tolerates_cordon)};
  for (const Json& container : spec["containers"].items()) {
    for (const Json& port : container["ports"].items()) {
      seen.host_ports.insert(static_cast<uint16_t>(port["hostPort"].integer()));
    }
  }

  Pod& facts = seen.facts;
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
  read_containers(status, metadata["annotations"][kGameAnnotation].text(), facts);
  if (is_over && facts.exit_reason.empty()) facts.exit_reason = "its pod has ended";
  return seen;
}

// One that tolerates a cordon would only be replaced by another on the same machine.
Pod SeenPod::on(const Machine& machine) const {
  Pod pod = facts;
  pod.address = machine.address;
  pod.is_cordoned = machine.is_cordoned && !tolerates_cordon;
  pod.cut_off_at = machine.cut_off_at;
  return pod;
}

}  // namespace fleet::kubernetes
