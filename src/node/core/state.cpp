#include "node/core/state.h"

#include "base/text.h"
#include "wire/reports.h"

namespace fleet::node {

namespace {

constexpr std::array<std::string_view, 3> kStops = {"unasked", "when_idle", "now"};

Json describe_tenant(const std::pair<const size_t, Tenant>& entry) {
  const Tenant& tenant = entry.second;
  const std::optional<ProcessId>& process = tenant.process;
  return {{"allocation_id", tenant.id},
          {"slot", tenant.slot},
          {"role", to_json(tenant.role)},
          {"build", tenant.build},
          {"ports", tenant.ports},
          {"stop", name_of(tenant.stop, kStops)},
          {"process",
           process ? Json{{"boot", process->boot}, {"pid", process->pid}, {"started", process->started}} : Json()}};
}

Tenant read_tenant(const Field& field) {
  Tenant tenant{.id = wire::read_launch_id(field),
                .slot = static_cast<size_t>(field["slot"].integer(0, wire::kMaxSlots - 1)),
                .role = wire::read_role(field["role"]),
                .build = field["build"].text(0, kMaxIdLength),
                .stop = field["stop"].choice<Stop>(kStops)};
  for (const Field& port : field["ports"].items(wire::kMaxPorts)) {
    tenant.ports.push_back(static_cast<uint16_t>(port.integer(1, UINT16_MAX)));
  }
  if (const Field process = field["process"]) {
    tenant.process = {process["boot"].text(0, kMaxIdLength), process["pid"].integer(1, INT32_MAX),
                      process["started"].integer(0, INT64_MAX)};
  }
  return tenant;
}

}  // namespace

std::string slot_name(size_t slot) { return cat("s", slot + 1); }

Json to_json(const State& state) {
  return {{"format", State::kFormat},
          {"servers", Json::array_of(state.tenants, describe_tenant)},
          {"exits", Json::array_of(state.exits, [](const wire::LaunchExit& exit) { return to_json(exit); })},
          {"used_ids", Json::Array(state.used_ids.begin(), state.used_ids.end())}};
}

Result<State> read_state(std::string_view text) {
  const auto document = Json::parse(text);
  if (!document) return document.error();
  if ((*document)["format"].integer() > State::kFormat) return Error{"a later release has written it", "newer"};
  return read_json(*document, [](const Field& top) {
    top["format"].integer(1, State::kFormat);
    State state;
    for (const Field& one : top["servers"].items(wire::kMaxSlots)) {
      Tenant tenant = read_tenant(one);
      state.tenants[tenant.slot] = std::move(tenant);
    }
    for (const Field& one : top["exits"].items(SIZE_MAX)) state.exits.push_back(wire::read_launch_exit(one));
    for (const Field& one : top["used_ids"].items(SIZE_MAX)) state.used_ids.push_back(one.id<wire::LaunchId>());
    return state;
  });
}

}  // namespace fleet::node
