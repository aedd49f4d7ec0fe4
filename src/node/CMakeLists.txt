fleet_library(node fleet_cli fleet_node_builds fleet_node_core fleet_process)
fleet_program(fleet-node SOURCES main.cpp USES fleet_node)
