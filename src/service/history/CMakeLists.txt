fleet_library(history fleet_registry)
