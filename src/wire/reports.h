#pragma once

#include "wire/status.h"

// The handshake, and what an agent reports unasked.
namespace fleet::wire {

inline constexpr std::string_view kSocketPath = "/v1/agent";
inline constexpr std::string_view kProtocolHeader = "Fleet-Protocol";
inline constexpr std::string_view kProtocolVersion = "1.0";
inline constexpr size_t kMaxFrameToAgent = 2 << 20;
inline constexpr size_t kMaxFrameToDiscovery = 960 << 10;
inline constexpr Millis kWatchLease = 120s;

inline constexpr size_t kMaxPorts = 32;
inline constexpr size_t kMaxLabelLength = 253;  // Server ids, names, addresses and versions.
inline constexpr size_t kMaxOfflineExits = 64;
inline constexpr size_t kMaxNamedSessions = 16;

// One JSON object with a `type`.
Result<Json> parse_frame(std::string_view text);

struct Port {
  std::string name;
  uint16_t port = 0;
};

struct Identity {
  ServerId id;
  std::string name;
  std::string address;  // Empty: wherever Discovery sees the agent dial from.
  std::vector<Port> ports;
  std::string version;
};

enum class ExitReason : uint8_t {
  clean_exit,
  crashed,
  requested,
  idle_empty,
  unhealthy,
  start_timeout,
  launch_failed,
  oom
};
inline constexpr std::array<std::string_view, 8> kExitReasons = {
    "clean_exit", "crashed", "requested", "idle_empty", "unhealthy", "start_timeout", "launch_failed", "oom"};
constexpr bool is_crash(ExitReason reason) { return reason == ExitReason::crashed || reason == ExitReason::oom; }

struct Exit {
  ExitReason reason = ExitReason::clean_exit;
  std::optional<int> code;
  std::string signal;
  std::string detail;
  Time at;
  std::vector<AllocationId> sessions;  // That ended with it, up to kMaxNamedSessions.
};

struct Hello {
  std::string agent_version;
  std::string instance_id;
  Json host;
  Identity server;
  Status status;
  Json exits = Json::array();
  std::vector<AllocationId> unreported;  // Matches that have ended, whose reports will follow.
};

std::string_view address_type(std::string_view address);  // As Kubernetes names it.

Json to_json(const Port& port);
Json to_json(const Identity& identity);
Json to_json(const Exit& exit);
Json to_json(const Hello& hello);
Identity read_identity(const Field& field);
Exit read_exit(const Json& report);    // Leniently: it is only shown.
Hello read_hello(const Field& frame);  // It refuses an agent that cannot do all that Discovery may ask.

}  // namespace fleet::wire
