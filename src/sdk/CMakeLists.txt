fleet_library(sdk fleet_session fleet_io)
