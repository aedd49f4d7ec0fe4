fleet_library(session fleet_config fleet_wire)
fleet_compile_apart(ledger.cpp server.cpp server_selection.cpp supervisor.cpp)
