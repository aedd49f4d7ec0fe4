fleet_library(instances fleet_index)
fleet_optimise(fleet_instances 2)
fleet_compile_apart(roll_call.cpp)
