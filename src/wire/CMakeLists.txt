fleet_library(wire fleet_base)
