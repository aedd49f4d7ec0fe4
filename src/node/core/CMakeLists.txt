fleet_library(node_core fleet_discovery)
fleet_compile_apart(node_link.cpp slots.cpp)
