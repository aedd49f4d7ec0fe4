fleet_library(tickets fleet_allocation)
fleet_optimise(fleet_tickets 2)
