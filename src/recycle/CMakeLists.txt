fleet_library(recycle fleet_config fleet_io)
