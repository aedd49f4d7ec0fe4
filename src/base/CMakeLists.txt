fleet_library(base simdjson)
target_compile_definitions(fleet_base PUBLIC FLEET_VERSION="${PROJECT_VERSION}")
fleet_favour_speed(fleet_base)
