fleet_program(fleet-discovery STATIC SOURCES main.cpp USES fleet_api fleet_cli fleet_kubernetes fleet_process)
fleet_optimise(fleet-discovery 2) # The linker keeps the first copy of a template, which is main.cpp's.
