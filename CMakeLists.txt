cmake_minimum_required(VERSION 3.25)
project(fleet-agent VERSION 0.2.0 LANGUAGES CXX
        DESCRIPTION "Game server sidecar with an Agones-compatible SDK endpoint")

option(FLEET_TESTS "Build the tests and benchmarks" OFF)
option(FLEET_FUZZ "Build the fuzz targets (needs Clang)" OFF)
option(FLEET_SMALL_OPENSSL "Link the OpenSSL that scripts/setup.sh builds, as packages and images do" OFF)
option(FLEET_WERROR "Treat warnings as errors" OFF)
set(FLEET_SANITIZE "" CACHE STRING "Value for -fsanitize=")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# Assertions stay on: a broken invariant must not go on to sell a seat.
# Size comes first, since the agent is paid for once per game server; the few hot folders ask for -O2.
set(CMAKE_CXX_FLAGS_RELEASE "-Os")

add_compile_options(-ffunction-sections -fdata-sections -fstack-protector-strong
                    "-ffile-prefix-map=${PROJECT_SOURCE_DIR}=.")
add_link_options(-Wl,--gc-sections)
if(CMAKE_BUILD_TYPE STREQUAL Release AND CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_compile_options(-mstringop-strategy=libcall) # -Os would copy with `rep movsb`, which is slow for short strings.
endif()
if(FLEET_SANITIZE)
  add_compile_options(-fsanitize=${FLEET_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer
                      $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>) # Asio's fences, which TSan does not model
  add_link_options(-fsanitize=${FLEET_SANITIZE})
  # At a fixed address, since relocating the sanitizers' tables would be most of a program's start.
  add_compile_options(-fno-pie)
  add_link_options(-no-pie)
endif()

if(FLEET_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link "-fsanitize-coverage-ignorelist=${PROJECT_SOURCE_DIR}/tests/fuzz/unguided.txt")
endif()

include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

foreach(folder base io cli net grpc process config wire session sdk sdk_http sdk_grpc sdk_gamelift sdk_playfab
               discovery game rcon recycle artifacts
               evidence chunks chunks/client agent/locked_server agent node/core node/agents node/builds node/fetch node/ankor/core
               node/ankor/uploads node/ankor node service/store service/matchmaker
               service/index service/instances service/registry service/allocation service/tickets service/history
               service/players service/planner service/deployments service/providers/nodes service/providers/kubernetes
               service/files service/api service import ctl/push ctl)
  add_subdirectory(src/${folder})
endforeach()
if(FLEET_SANITIZE)
  set_property(TARGET ${FLEET_HOT_LIBRARIES} APPEND PROPERTY COMPILE_OPTIONS -O1)
  set_property(TARGET ${FLEET_HOT_LIBRARIES} PROPERTY DISABLE_PRECOMPILE_HEADERS ON)
endif()
add_subdirectory(examples/game)
add_custom_target(programs DEPENDS fleet-agent fleet-discovery fleet-node fleetctl example-game example-player)
include(cmake/packaging.cmake)

if(FLEET_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench EXCLUDE_FROM_ALL)
endif()
