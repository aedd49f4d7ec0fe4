fleet_library(players fleet_service)
