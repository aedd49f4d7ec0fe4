fleet_library(providers fleet_scaler)
fleet_compile_apart(scaling.cpp)
