fleet_library(ctl fleet_cli fleet_ctl_push fleet_process)
target_link_libraries(fleet_ctl PRIVATE fleet_config fleet_import)
fleet_program(fleetctl SOURCES main.cpp USES fleet_ctl)
