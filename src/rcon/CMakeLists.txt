fleet_library(rcon fleet_config fleet_net)
