#pragma once

#include "base/metrics_text.h"
#include "service/api/api_call.h"
#include "service/history/webhook_dispatcher.h"

namespace fleet::api {

// allocations.cpp
void allocate(const ApiCall& call);
void get_allocation(const ApiCall& call);
void delete_allocation(const ApiCall& call);
void set_desired_capacity(const ApiCall& call);

// agones_allocation.cpp
void allocate_as_agones(const ApiCall& call);

// seats.cpp
service::Answered answerer_with_limits(const ApiCall& call);  // A refusal for having too many says how many.
bool may_make_grant(const ApiCall& call);                     // It answers with the refusal itself.
void reserve(const ApiCall& call);
void quick_join(const ApiCall& call);
void get_reservation(const ApiCall& call);
void delete_reservation(const ApiCall& call);
void publish_joinable(const ApiCall& call);
void get_joinable(const ApiCall& call);
void withdraw_joinable(const ApiCall& call);

// tickets.cpp
void create_ticket(const ApiCall& call);
void get_ticket(const ApiCall& call);
void cancel_ticket(const ApiCall& call);

// history.cpp
void get_match(const ApiCall& call);
void list_matches(const ApiCall& call);
void stream_events(const ApiCall& call);

// public.cpp
void issue_player_token(const ApiCall& call);
void take_heartbeat(const ApiCall& call);
void end_heartbeats(const ApiCall& call);
void verify_reservation(const ApiCall& call);

// about.cpp
void get_health(const ApiCall& call);
void list_fleets(const ApiCall& call);
void list_locations(const ApiCall& call);

// sockets.cpp
bool speaks_protocol(const ApiCall& call, std::string_view header, std::string_view version);  // Or answers with 426.
void accept_agent(const ApiCall& call);
void accept_launched_agent(const ApiCall& call);
void accept_node(const ApiCall& call);
void accept_beacon(const ApiCall& call);

// overview.cpp
void get_overview(const ApiCall& call);
void get_trends(const ApiCall& call);

// inspection.cpp
void inspect_queues(const ApiCall& call);
void inspect_tickets(const ApiCall& call);
void inspect_matches(const ApiCall& call);
void get_matchmaking_stats(const ApiCall& call);

// servers.cpp
void list_servers(const ApiCall& call);
void get_fleet_state(const ApiCall& call);
void get_server(const ApiCall& call);
void get_metrics(const ApiCall& call);

// fleet_config.cpp
void get_config(const ApiCall& call);
void set_config(const ApiCall& call);

// deployments.cpp
void put_deployment(const ApiCall& call);
void delete_deployment(const ApiCall& call);
void roll_back(const ApiCall& call);
void promote(const ApiCall& call);
void set_scale(const ApiCall& call);
void list_deployments(const ApiCall& call);
void get_deployment(const ApiCall& call);

Json describe_demand(const ApiCall& call);
void add_deployment_metrics(const ApiCall& call, MetricsText& out);

// nodes.cpp
void ask_node(const ApiCall& call, const wire::NodeId& node, const Json& frame, service::Answered answered,
              Millis timeout = 15s);
const planner::Node* find_node(const ApiCall& call);  // It answers with the refusal itself, if it gives none.
void list_nodes(const ApiCall& call);
void get_node(const ApiCall& call);
void drain_node(const ApiCall& call);
void undrain_node(const ApiCall& call);
void set_node_config(const ApiCall& call);
void update_install(const ApiCall& call);
void check_build(const ApiCall& call);
void switch_image(const ApiCall& call);
void update_node(const ApiCall& call);
void reserve_slot(const ApiCall& call);
void delete_demo(const ApiCall& call);
void stream_node_logs(const ApiCall& call);
void stream_node_resources(const ApiCall& call);

// launches.cpp
void start_launch(const ApiCall& call);
void list_launches(const ApiCall& call);
void get_launch(const ApiCall& call);
void stop_launch(const ApiCall& call);
void get_launch_status(const ApiCall& call);
void command_launch(const ApiCall& call);
void start_match(const ApiCall& call);
void restore_round(const ApiCall& call);
void get_backup(const ApiCall& call);
void take_events(const ApiCall& call);

// operations.cpp
void retire(const ApiCall& call);
void end_retirement(const ApiCall& call);
void forget_server(const ApiCall& call);
void recycle(const ApiCall& call);
void run_command(const ApiCall& call);
void delete_artifact(const ApiCall& call);
void stream_logs(const ApiCall& call);
void stream_resources(const ApiCall& call);

}  // namespace fleet::api
