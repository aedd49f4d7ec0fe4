fleet_library(game fleet_process fleet_session)
