fleet_library(node_fetch fleet_artifacts fleet_chunks_client fleet_recycle LibArchive::LibArchive)
fleet_program(fleet-fetch SOURCES main.cpp USES fleet_node_fetch)
