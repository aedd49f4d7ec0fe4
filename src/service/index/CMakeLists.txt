fleet_library(index fleet_config fleet_matchmaker fleet_store third::utf8proc)
fleet_favour_speed(fleet_index)
