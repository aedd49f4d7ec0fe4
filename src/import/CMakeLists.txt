fleet_library(import fleet_config third::yaml-cpp)
