#include "wire/pod_template.h"

#include "base/text.h"
#include "wire/reports.h"

namespace fleet::wire {

namespace {

constexpr size_t kMaxContainers = 64;

// Only what Discovery itself relies on. The rest is the API server's to judge.
void check_template(const Field& field) {
  if (!field) {
    field.fail(R"(is required: a pod template, as in {"spec": {"containers": [{"name": "game", "image": "..."}]}})");
  }
  field.allow_only({"metadata", "spec"});
  field["metadata"].allow_only({"labels", "annotations"});
  for (const char* kind : {"labels", "annotations"}) {
    for (const auto& [key, value] : field["metadata"][kind].members(SIZE_MAX, SIZE_MAX)) {
      if (value.json().as<std::string>() == nullptr) value.fail("must be text");
    }
  }
  const Field spec = field["spec"];
  if (spec["nodeName"]) spec["nodeName"].fail("would bypass the scheduler: use nodeSelector");
  if (spec["restartPolicy"] && spec["restartPolicy"].json() != "Never") {
    spec["restartPolicy"].fail("can only be Never, since a pod that ends is replaced");
  }
  spec["terminationGracePeriodSeconds"].optional_integer(1, INT32_MAX);
  spec["hostNetwork"].boolean_or(false);
  for (const Field& container : spec["containers"].items(kMaxContainers)) {
    container["name"].text(1, kMaxIdLength);
    for (const char* list : {"env", "ports"}) container[list].items(SIZE_MAX);
    container["lifecycle"].members(SIZE_MAX, SIZE_MAX);
  }
}

std::string read_container(const Field& field, const Json& containers, const std::string& usual) {
  std::string name = field.text_or(usual, 1, kMaxIdLength);
  if (containers.find("name", name).is_null() || name == PodTemplate::kAgentContainer) {
    field.fail("must name one of the template's containers");
  }
  return name;
}

std::string only_container(const Field& containers) {
  std::vector<std::string> names;
  for (const Json& one : containers.json().items()) names.push_back(one["name"].text());
  std::erase(names, PodTemplate::kAgentContainer);
  if (names.empty()) containers.fail("must have the game's container");
  return names.size() == 1 ? names.front() : "";
}

uint16_t read_side(const Field& field, bool is_needed, PortPolicy policy) {
  if (is_needed != static_cast<bool>(field)) {
    field.fail(cat(is_needed ? "is required by" : "cannot go with", " the policy ", name_of(policy, kPortPolicies)));
  }
  return static_cast<uint16_t>(field.integer_or(0, 1, UINT16_MAX));
}

PodPort read_pod_port(const Field& field, const PodTemplate& pod) {
  if (const auto* name = field.json().as<std::string>()) return {.name = *name, .container = pod.container};
  field.allow_only({"name", "policy", "protocol", "containerPort", "hostPort", "container"});
  PodPort port{.name = field["name"].json().text(),
               .policy = field["containerPort"] ? PortPolicy::dynamic : PortPolicy::passthrough,
               .container = read_container(field["container"], pod.pod_template["spec"]["containers"], pod.container)};
  if (field["policy"]) port.policy = field["policy"].choice<PortPolicy>(kPortPolicies);
  if (field["protocol"]) port.protocol = field["protocol"].choice<PortProtocol>(kPortProtocols);
  port.container_port = read_side(field["containerPort"], port.policy != PortPolicy::passthrough, port.policy);
  port.host_port = read_side(field["hostPort"], port.policy == PortPolicy::fixed, port.policy);
  return port;
}

}  // namespace

PodTemplate read_pod_template(const Field& server_template) {
  constexpr std::array<std::string_view, 2> kPlaces = {"sidecar", "entrypoint"};
  check_template(server_template["template"]);
  const Field containers = server_template["template"]["spec"]["containers"];
  PodTemplate pod{
      .pod_template = server_template["template"].json().with_sorted_keys(),
      .container = read_container(server_template["container"], containers.json(), only_container(containers)),
      .has_sidecar = !server_template["agent"] || server_template["agent"].choice<size_t>(kPlaces) == 0};
  if (!pod.has_sidecar && !containers.json().find("name", PodTemplate::kAgentContainer).is_null()) {
    containers.fail(cat("has one named ", PodTemplate::kAgentContainer, ", which is only for a sidecar"));
  }
  for (const Field& port : server_template["ports"].items(kMaxPorts)) pod.ports.push_back(read_pod_port(port, pod));
  if (!server_template["ports"]) pod.ports.push_back({.name = "game", .container = pod.container});
  return pod;
}

Json to_json(const PodTemplate& pod) {
  const auto describe = [](const PodPort& port) {
    return Json{{"name", port.name},
                {"policy", name_of(port.policy, kPortPolicies)},
                {"protocol", name_of(port.protocol, kPortProtocols)},
                {"containerPort", port.container_port != 0 ? Json(port.container_port) : Json()},
                {"hostPort", port.host_port != 0 ? Json(port.host_port) : Json()},
                {"container", port.container}};
  };
  return {{"provider", "kubernetes"},
          {"template", pod.pod_template},
          {"container", pod.container},
          {"agent", pod.has_sidecar ? "sidecar" : "entrypoint"},
          {"ports", Json::array_of(pod.ports, describe)}};
}

}  // namespace fleet::wire
