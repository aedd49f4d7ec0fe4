#include "service/providers/nodes/machine_calls.h"

namespace fleet::nodes {

namespace {

// As systemd reads an EnvironmentFile. The image may have one already, whose last line need not be ended.
std::string environment_file(const wire::Meta& variables) {
  std::string text = "\n";
  for (const auto& [name, value] : variables) {
    text += name + "=\"";
    for (const char one : value) {
      text += std::string(std::string_view("\"\\$`").find(one) == std::string_view::npos ? "" : "\\") + one;
    }
    text += "\"\n";
  }
  return text;
}

// JSON is YAML too.
std::string cloud_config(const wire::Meta& variables) {
  const Json file{{"path", "/etc/fleet/node.env"},
                  {"permissions", "0600"},
                  {"append", true},
                  {"content", environment_file(variables)}};
  const std::vector<std::string> commands = {"systemctl enable fleet-node", "systemctl restart --no-block fleet-node"};
  return cat("#cloud-config\n", Json{{"write_files", Json::array().push(file)}, {"runcmd", commands}}.pretty(), "\n");
}

}  // namespace

Json add_input(const planner::MachineGroup& group, const wire::MachineToken& to_join) {
  wire::Meta variables{
      {"FLEET_DISCOVERY", group.discovery_url}, {"FLEET_TOKEN", to_join.str()}, {"FLEET_NODE_ID", to_join.machine}};
  if (!group.place.location.empty()) variables["FLEET_LOCATION"] = group.place.location;
  if (group.slots) variables["FLEET_SLOTS"] = cat(*group.slots);
  return {{"group", group.name},
          {"name", to_join.machine},
          {"location", Json::or_null(group.place.location)},
          {"env", variables},
          {"cloudInit", cloud_config(variables)}};
}

Result<std::set<wire::NodeId>> read_list(std::string_view output) {
  constexpr size_t kMaxNames = 2 * planner::MachineGroup::kMaxMachines;
  const auto answer = Json::parse(output);
  if (!answer) return Error{cat("it printed no JSON, but \"", printable(trim(output), Colours::remove, 80), "\"")};
  if ((*answer)["machines"].as<Json::Array>() == nullptr) return Error{R"(it printed no {"machines": [...]})"};
  return read_json(*answer, [](const Field& top) {
    std::set<wire::NodeId> names;
    for (const Field& name : top["machines"].items(kMaxNames)) names.emplace(name.text(0, 1000));
    return names;
  });
}

}  // namespace fleet::nodes
