fleet_program(fleet-discovery STATIC SOURCES main.cpp USES fleet_api fleet_cli fleet_kubernetes)
