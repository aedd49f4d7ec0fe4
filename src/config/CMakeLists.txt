fleet_library(config fleet_wire third::re2)
