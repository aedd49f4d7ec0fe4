fleet_library(planner fleet_index)
fleet_favour_speed(fleet_planner)
fleet_compile_apart(plan.cpp replacement.cpp)
