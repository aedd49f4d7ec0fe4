fleet_library(chunks fleet_net fleet_wire third::zstd)
fleet_optimise(fleet_chunks 2)
