fleet_library(scaler fleet_service)
fleet_favour_speed(fleet_scaler)
fleet_compile_apart(plan.cpp pool.cpp)
