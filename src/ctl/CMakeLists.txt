fleet_library(ctl fleet_cli fleet_process fleet_net CURL::libcurl)
target_link_libraries(fleet_ctl PRIVATE fleet_config fleet_import)
fleet_program(fleetctl SOURCES main.cpp USES fleet_ctl)
