fleet_library(artifacts fleet_config fleet_net)
