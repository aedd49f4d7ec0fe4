fleet_library(service fleet_config fleet_matchmaker fleet_store third::utf8proc)
fleet_favour_speed(fleet_service)
fleet_compile_apart(allocator_wishes.cpp attempts.cpp)
