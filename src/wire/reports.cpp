#include "wire/reports.h"

#include <algorithm>

#include "base/text.h"
#include "wire/matches.h"

namespace fleet::wire {

namespace {

// A hello's `can`.
constexpr auto kAbilities = std::to_array<std::string_view>(
    {"exit", "capacities", "session_aliases", "selectors", kMatchReports, "idle_recycle"});

}  // namespace

Result<Json> parse_frame(std::string_view text) {
  auto frame = Json::parse_envelope(text, {"context", "event", "backup", "matches.result"});
  if (frame && (*frame)["type"].text().empty()) return Error{"a frame must be an object with a type"};
  return frame;
}

std::string_view address_type(std::string_view address) {
  const bool is_name =
      address.find(':') == std::string_view::npos && address.find_first_not_of("0123456789.") != std::string_view::npos;
  return is_name ? "ExternalDNS" : "ExternalIP";
}

Json to_json(const Port& port) { return {{"name", port.name}, {"port", port.port}}; }

Json to_json(const Identity& identity) {
  return {{"server_id", identity.id},
          {"name", identity.name},
          {"address", Json::or_null(identity.address)},
          {"ports", Json::array_of(identity.ports, [](const Port& port) { return to_json(port); })},
          {"version", Json::or_null(identity.version)}};
}

Identity read_identity(const Field& field) {
  Identity identity{.id = ServerId(field["server_id"].text(1, kMaxLabelLength)),
                    .address = field["address"].text_or("", 0, kMaxLabelLength),
                    .version = field["version"].text_or("", 0, kMaxLabelLength)};
  identity.name = field["name"].text_or(identity.id.str(), 0, kMaxLabelLength);
  for (const Field& port : field["ports"].items(kMaxPorts)) {
    identity.ports.push_back(
        {port["name"].text(1, kMaxLabelLength), static_cast<uint16_t>(port["port"].integer(1, UINT16_MAX))});
  }
  return identity;
}

Json to_json(const Exit& exit) {
  return {
      {"reason", name_of(exit.reason, kExitReasons)}, {"exit_code", exit.code}, {"signal", Json::or_null(exit.signal)},
      {"detail", Json::or_null(exit.detail)},         {"at", exit.at},          {"allocation_ids", exit.sessions}};
}

Exit read_exit(const Json& report) {
  constexpr size_t kMaxDetailLength = 500;
  const auto* reason = std::ranges::find(kExitReasons, report["reason"].text());
  Exit exit{.reason = reason == kExitReasons.end() ? ExitReason::crashed
                                                   : static_cast<ExitReason>(reason - kExitReasons.begin()),
            .signal = printable(report["signal"].text(), Colours::remove, kMaxIdLength),
            .detail = printable(report["detail"].text(), Colours::remove, kMaxDetailLength),
            .at = Time(Millis(report["at"].integer()))};
  if (!report["exit_code"].is_null()) exit.code = static_cast<int>(report["exit_code"].integer());
  for (const Json& id : report["allocation_ids"].items()) {
    if (exit.sessions.size() < kMaxNamedSessions) {
      exit.sessions.emplace_back(printable(id.text(), Colours::remove, kMaxIdLength));
    }
  }
  return exit;
}

Json to_json(const Hello& hello) {
  const Json can = Json::Array(kAbilities.begin(), kAbilities.end());
  return {{"type", "hello"},
          {"agent", {{"version", hello.agent_version}, {"instance_id", hello.instance_id}, {"can", can}}},
          {"host", hello.host},
          {"server", to_json(hello.server)},
          {"status", to_json(hello.status)},
          {"server_exits", hello.exits},
          {"unreported", hello.unreported}};
}

Hello read_hello(const Field& frame) {
  const Field can = frame["agent"]["can"];
  for (const std::string_view ability : kAbilities) {
    if (std::ranges::count(can.json().items(), Json(ability)) > 0) continue;
    can.fail(cat("lacks \"", ability, "\": this agent is too old, so upgrade fleet-agent to " FLEET_VERSION));
  }
  frame["server_exits"].items(kMaxOfflineExits);
  std::vector<AllocationId> unreported;
  for (const Field& id : frame["unreported"].items(kMaxUnkeptReports)) unreported.push_back(id.id<AllocationId>());
  return {.agent_version = frame["agent"]["version"].text_or("", 0, kMaxLabelLength),
          .instance_id = frame["agent"]["instance_id"].text(1, kMaxIdLength),
          .host = frame["host"].json(),
          .server = read_identity(frame["server"]),
          .status = read_status(frame["status"]),
          .exits = frame["server_exits"].json(),
          .unreported = std::move(unreported)};
}

}  // namespace fleet::wire
