fleet_program(example-game STATIC SOURCES main.cpp match.cpp sidecar.cpp USES fleet_base httplib Threads::Threads)
fleet_program(example-player STATIC SOURCES player.cpp USES fleet_base)
