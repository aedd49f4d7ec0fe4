fleet_library(node fleet_cli fleet_node_ankor)
fleet_program(fleet-node STATIC SOURCES main.cpp USES fleet_node)
add_dependencies(fleet-node fleet-fetch)
