fleet_library(index fleet_config fleet_matchmaker fleet_store third::utf8proc)
fleet_optimise(fleet_index 2)
