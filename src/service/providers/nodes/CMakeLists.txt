fleet_library(nodes fleet_deployments)
fleet_compile_apart(node_provider.cpp twins.cpp)
