fleet_library(import fleet_config third::absl_time third::yaml-cpp)
