fleet_library(session fleet_config fleet_wire)
