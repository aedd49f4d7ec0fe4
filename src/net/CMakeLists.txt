fleet_library(net fleet_io)
