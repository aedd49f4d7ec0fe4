fleet_library(history fleet_service)
