fleet_library(node_core fleet_discovery)
fleet_compile_apart(slots.cpp)
