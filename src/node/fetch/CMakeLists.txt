fleet_library(node_fetch fleet_net CURL::libcurl LibArchive::LibArchive)
fleet_program(fleet-fetch SOURCES main.cpp USES fleet_node_fetch)
