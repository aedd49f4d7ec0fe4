find_package(GTest REQUIRED)

add_library(test_support STATIC support/world.cpp support/wire.cpp support/model_agent.cpp support/model_node.cpp
            support/traffic_trial.cpp simulation/store_server.cpp)
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC fleet_agent_locked_server fleet_discovery fleet_node_ankor_core fleet_planner
                      fleet_tickets)
fleet_optimise(test_support s)

# The pure cores. These folders mirror src/.
file(GLOB unit_tests CONFIGURE_DEPENDS */*_test.cpp)
if(FLEET_SANITIZE STREQUAL thread) # These start no thread, and nor does the simulation.
  list(FILTER unit_tests EXCLUDE REGEX "/tests/(node|service|session|wire)/")
endif()
fleet_program(unit-tests SOURCES ${unit_tests}
              USES test_support fleet_chunks fleet_evidence fleet_files fleet_process fleet_rcon fleet_kubernetes fleet_nodes fleet_recycle GTest::gtest_main)
fleet_optimise(unit-tests 0) # They compile in a third of the time.
# In shards, since under a sanitizer the whole would come near a test's time limit.
foreach(shard RANGE 3)
  add_test(NAME unit_${shard} COMMAND unit-tests --gtest_brief=1)
  set_tests_properties(unit_${shard} PROPERTIES ENVIRONMENT "GTEST_TOTAL_SHARDS=4;GTEST_SHARD_INDEX=${shard}" COST 1)
endforeach()

# e2e/stores.test.js runs this, beside a real Redis.
fleet_program(store-conformance SOURCES store/conformance.cpp store/backends.cpp USES test_support GTest::gtest_main)
fleet_optimise(store-conformance 0)

# `make openapi` writes docs/openapi/*.json with this, and e2e/callers.test.js holds the files against it.
fleet_program(print-openapi SOURCES openapi/main.cpp openapi/document.cpp openapi/discovery.cpp openapi/sdk.cpp
              USES fleet_api fleet_sdk_http)
target_include_directories(print-openapi PRIVATE .)
fleet_optimise(print-openapi 0)

# The real programs. TEST_STORE picks Discovery's store.
function(add_e2e name file)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "ENVIRONMENT;LABELS")
  add_test(NAME ${name} COMMAND node "${CMAKE_CURRENT_SOURCE_DIR}/e2e/${file}.test.js")
  set_property(TEST ${name} PROPERTY LABELS ${arg_LABELS})
  set_property(TEST ${name} PROPERTY ENVIRONMENT ${arg_ENVIRONMENT} "TEST_BIN=${PROJECT_BINARY_DIR}/bin"
               "TEST_SANITIZED=${FLEET_SANITIZE}")
endfunction()

set(on_both_stores agent_socket agones_allocation allocations changes events history history_shares node_control operations players seats
                   settings)
set(in_a_browser page page_evidence page_settings page_truth page_typing page_views)
# `make test-slow` links the programs as they are shipped, which is what empty_root and packages are about.
set(slow bucket_files buckets chaos ec2 empty_root full_store game_client heartbeats images kubernetes kubernetes_limits minetest old_redis openarena
         packages ${in_a_browser} release_day soak unattended)
# These test the static files or their memory, or take too long.
set(release_only ec2 empty_root game_client kubernetes_limits packages ${in_a_browser} soak unattended
                 verdicts)
# What these add runs on one thread.
set(unthreaded archives changes deadlines events gamelift godot grpc_allocator heartbeats import loading
               kubernetes kubernetes_api mcp metrics minetest node_control
               players release_usage teams webhooks)
# These start first, so that the run does not end with one of them alone.
set(longest chaos codecs crowds deployments ec2 full_store heartbeats instances kubernetes kubernetes_limits page player_calls
            real_games release release_day sdk_transport sidecar soak unattended)
file(GLOB suites CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/e2e" e2e/*.test.js)
list(TRANSFORM suites REPLACE ".test.js" "")
foreach(suite IN LISTS suites)
  if((FLEET_SANITIZE AND suite IN_LIST release_only) OR (FLEET_SANITIZE STREQUAL thread AND suite IN_LIST unthreaded))
    continue()
  elseif(suite IN_LIST slow)
    add_e2e(${suite} ${suite} LABELS slow)
  else()
    add_e2e(${suite} ${suite})
  endif()
  if(suite IN_LIST longest)
    set_property(TEST ${suite} PROPERTY COST 1)
  endif()
  if(suite IN_LIST on_both_stores)
    add_e2e(${suite}_on_redis ${suite} ENVIRONMENT TEST_STORE=redis)
  endif()
endforeach()

if(NOT FLEET_SANITIZE STREQUAL thread)
  add_subdirectory(simulation)
endif()
if(FLEET_FUZZ)
  fleet_program(fuzz SOURCES fuzz/targets.cpp
                USES test_support fleet_api fleet_chunks fleet_evidence fleet_import fleet_kubernetes fleet_nodes fleet_rcon fleet_sdk_gamelift
                     fleet_sdk_grpc fleet_sdk_playfab)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
endif()
