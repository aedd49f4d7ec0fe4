fleet_library(deployments fleet_planner fleet_tickets)
fleet_compile_apart(deployments.cpp scaling.cpp)
