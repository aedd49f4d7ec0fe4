fleet_library(node fleet_cli fleet_net fleet_node_builds fleet_node_core)
fleet_program(fleet-node STATIC SOURCES main.cpp USES fleet_node)
add_dependencies(fleet-node fleet-fetch)
