fleet_library(matchmaker fleet_wire)
