fleet_library(instances fleet_index)
fleet_optimise(fleet_instances 2)
