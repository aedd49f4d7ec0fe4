fleet_library(registry fleet_instances)
fleet_optimise(fleet_registry 2)
