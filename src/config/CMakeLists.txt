fleet_library(config fleet_base third::re2)
