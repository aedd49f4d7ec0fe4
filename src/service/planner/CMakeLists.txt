fleet_library(planner fleet_index third::absl_time)
fleet_optimise(fleet_planner 2)
fleet_compile_apart(plan.cpp pool.cpp replacement.cpp replica.cpp rollout.cpp upkeep.cpp)
