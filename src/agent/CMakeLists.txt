fleet_library(agent fleet_agent_locked_server fleet_artifacts fleet_cli fleet_discovery fleet_evidence fleet_game
              fleet_rcon fleet_recycle fleet_sdk_gamelift fleet_sdk_grpc fleet_sdk_http fleet_sdk_playfab)
fleet_program(fleet-agent STATIC SOURCES main.cpp USES fleet_agent)
