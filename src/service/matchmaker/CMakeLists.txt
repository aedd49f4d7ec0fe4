fleet_library(matchmaker fleet_wire)
fleet_optimise(fleet_matchmaker 2)
