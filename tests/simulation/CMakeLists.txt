add_library(simulation_parts OBJECT main.cpp backend.cpp match_simulation.cpp callers.cpp container.cpp faults.cpp deadlines.cpp
            history.cpp promises.cpp agones_requests.cpp deployment_simulation.cpp deployment_checks.cpp
            deployment_faults.cpp deployment_ordeals.cpp deployment_mending.cpp deployment_deliveries.cpp
            deployment_machines.cpp deployment_servers.cpp deployment_cluster.cpp deployment_cloud.cpp)
target_link_libraries(simulation_parts PUBLIC test_support fleet_node_core fleet_nodes fleet_kubernetes)
fleet_optimise(simulation_parts s)
fleet_program(simulate USES simulation_parts)
if(FLEET_SANITIZE)
  add_test(NAME simulation COMMAND simulate matches 1 20)
  add_test(NAME simulation_of_loads COMMAND simulate loads 1 10)
  add_test(NAME simulation_of_deployments COMMAND simulate deployments 1 20)
  add_test(NAME simulation_of_machines COMMAND simulate machines 1 10)
  return()
endif()
add_test(NAME simulation COMMAND simulate matches 1 1000)
add_test(NAME simulation_of_loads COMMAND simulate loads 1 300)
add_test(NAME simulation_of_deployments COMMAND simulate deployments 1 1000)
add_test(NAME simulation_of_machines COMMAND simulate machines 1 500)

include(planted_bugs.cmake)
