fleet_library(cli fleet_io)
