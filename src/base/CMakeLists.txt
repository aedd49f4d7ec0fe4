fleet_library(base simdjson)
fleet_optimise(fleet_base 2)
