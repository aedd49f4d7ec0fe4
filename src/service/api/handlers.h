#pragma once

// Each file of handlers declares its own routes. These are those lists, and what one such file needs of another.

#include "service/api/routes.h"

namespace fleet::api {

void add_agones_route(RouteTable& table);
void add_allocation_routes(RouteTable& table);
void add_config_routes(RouteTable& table);
void add_deployment_routes(RouteTable& table);
void add_deployment_status_routes(RouteTable& table);
void add_evidence_routes(RouteTable& table);
void add_file_routes(RouteTable& table);
void add_history_routes(RouteTable& table);
void add_inspection_routes(RouteTable& table);
void add_instance_routes(RouteTable& table);
void add_launch_routes(RouteTable& table);
void add_machine_routes(RouteTable& table);
void add_metrics_route(RouteTable& table);
void add_node_routes(RouteTable& table);
void add_operation_routes(RouteTable& table);
void add_overview_routes(RouteTable& table);
void add_public_routes(RouteTable& table);
void add_push_routes(RouteTable& table);
void add_seat_routes(RouteTable& table);
void add_server_routes(RouteTable& table);
void add_socket_routes(RouteTable& table);
void add_ticket_routes(RouteTable& table);

// For a read whose cost grows with the fleet. It tells its caller that cost, by which the fleet page paces itself.
template <void (*Handle)(const ApiCall&)>
void timed(const ApiCall& call) {
  Handle(call.with_server_timing());
}

// seats.cpp
inline constexpr std::array<std::string_view, 2> kPublishers = {"agent", "backend"};

inline std::string_view publisher_of(const wire::JoinableStatus& live) { return live.from_game ? "agent" : "backend"; }
service::Answered answerer_with_limits(const ApiCall& call);  // A refusal for having too many says how many.
bool may_make_grant(const ApiCall& call);                     // It answers with the refusal itself.

// sockets.cpp
bool speaks_protocol(const ApiCall& call, std::string_view header, std::string_view version);  // Or answers with 426.
void accept_launched_agent(const ApiCall& call, const deployments::LaunchTokens::Holder& holder);

// deployment_status.cpp
struct LocationDemand {
  planner::DeploymentStatus::Location place;

  static void fields(auto& self, auto& field) {
    field(about("wanted", "Servers"), self.place.wanted);
    field(about("waiting", "Matches that wait for one"), self.place.waiting);
    field(about("missing", "Servers that are wanted and cannot be started"), self.place.missing);
  }
};

// files.cpp
struct BuildAnswer {
  static constexpr std::string_view kSchemaName = "Build";

  std::string id;
  files::PushedBuild build;

  static void fields(auto& self, auto& field) {
    field("id", self.id)(about("bytes", "Unpacked"), self.build.bytes);
    field(about("usedAt", "When it was last pushed or deployed"), self.build.used_at);
    field(about("index", "The blob that names its others"), self.build.index);
  }
};

std::vector<BuildAnswer> describe_builds(const std::vector<files::NamedBuild>& builds);

// history.cpp
bool has_history(const ApiCall& call);  // It answers with the refusal itself.

// images.cpp: has a node look up the digest of the file's image, if it names only a tag.
void pin_image(const ApiCall& call, planner::DeploymentFile file,
               const std::function<void(const Result<planner::DeploymentFile>&)>& done);

// nodes.cpp
void ask_node(const ApiCall& call, const wire::NodeId& node, const Json& frame, service::Answered answered,
              Millis timeout = 15s);
const planner::Node* find_node(const ApiCall& call);  // It answers with the refusal itself, if it gives none.

// operations.cpp
Json describe_command(std::string_view command);  // For its event: only its name, since the rest may be a password.

// servers.cpp
using StateCounts = std::array<int64_t, wire::kStates.size()>;

StateCounts count_states(const service::ServerIndex& fleet);

// documents.cpp: the fleet page and the OpenAPI document, which are compiled in.
std::optional<net::HttpResponse> find_document(std::string_view target);

}  // namespace fleet::api
