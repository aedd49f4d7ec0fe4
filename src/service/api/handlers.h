#pragma once

#include "base/metrics_text.h"
#include "service/api/call.h"
#include "service/history/deliveries.h"

namespace fleet::api {

// What has come through the front door.
struct Traffic {
  std::map<int, uint64_t> responses;              // By status.
  wire::ByName<wire::ByName<uint64_t>> requests;  // By app, then by the name of their token.
  uint64_t sockets_refused = 0;                   // For want of the store, or of room.
};

// allocations.cpp
void allocate(const Call& call);
void get_allocation(const Call& call);
void delete_allocation(const Call& call);
void set_desired_capacity(const Call& call);

// agones_allocation.cpp
void allocate_as_agones(const Call& call);

// seats.cpp
service::Answered answerer_with_limits(const Call& call);  // A refusal for having too many says how many.
bool may_make_grant(const Call& call);                     // It answers with the refusal itself.
void reserve(const Call& call);
void quick_join(const Call& call);
void get_reservation(const Call& call);
void delete_reservation(const Call& call);
void publish_joinable(const Call& call);
void get_joinable(const Call& call);
void withdraw_joinable(const Call& call);

// tickets.cpp
void create_ticket(const Call& call);
void get_ticket(const Call& call);
void cancel_ticket(const Call& call);

// history.cpp
void get_match(const Call& call);
void list_matches(const Call& call);
void stream_events(const Call& call);

// public.cpp
void issue_player_token(const Call& call);
void take_heartbeat(const Call& call);
void end_heartbeats(const Call& call);
void verify_reservation(const Call& call);

// health.cpp
void get_health(const Call& call, const Traffic& traffic, size_t pending_probes, Time configured_at);

// overview.cpp
void get_overview(const Call& call);
void get_trends(const Call& call);

// inspection.cpp
void inspect_queues(const Call& call);
void inspect_tickets(const Call& call);
void inspect_matches(const Call& call);
void get_matchmaking_stats(const Call& call);

// servers.cpp
void list_servers(const Call& call);
void get_fleet_state(const Call& call);
void get_server(const Call& call);
void get_metrics(const Call& call, const Traffic& traffic, const history::Deliveries& webhooks);

// fleet_config.cpp
void get_config(const Call& call);
void set_config(const Call& call);

// deployments.cpp
void put_deployment(const Call& call);
void delete_deployment(const Call& call);
void roll_back(const Call& call);
void promote(const Call& call);
void set_scale(const Call& call);
void list_deployments(const Call& call);
void get_deployment(const Call& call);

Json describe_demand(const Call& call);
void add_deployment_metrics(const Call& call, MetricsText& out);

// nodes.cpp
void ask_node(const Call& call, const wire::NodeId& node, const Json& frame, service::Answered answered,
              Millis patience = 15s);
const scaler::Node* find_node(const Call& call);  // It answers with the refusal itself, if it gives none.
void list_nodes(const Call& call);
void get_node(const Call& call);
void drain_node(const Call& call);
void undrain_node(const Call& call);
void set_node_config(const Call& call);
void update_install(const Call& call);
void check_build(const Call& call);
void switch_image(const Call& call);
void update_node(const Call& call);
void reserve_slot(const Call& call);
void delete_demo(const Call& call);
void stream_node_logs(const Call& call);
void stream_node_resources(const Call& call);

// launches.cpp
void start_launch(const Call& call);
void list_launches(const Call& call);
void get_launch(const Call& call);
void stop_launch(const Call& call);
void get_launch_status(const Call& call);
void command_launch(const Call& call);
void start_match(const Call& call);
void restore_round(const Call& call);
void get_backup(const Call& call);
void take_events(const Call& call);

// operations.cpp
void retire(const Call& call);
void end_retirement(const Call& call);
void forget_server(const Call& call);
void recycle(const Call& call);
void run_command(const Call& call);
void delete_artifact(const Call& call);
void stream_logs(const Call& call);
void stream_resources(const Call& call);

}  // namespace fleet::api
