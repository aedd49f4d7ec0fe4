# Third-party code: Debian's archives, and the pinned sources of pins.txt in .deps/.

set(FLEET_DEPS "${PROJECT_SOURCE_DIR}/.deps")
file(STRINGS "${CMAKE_CURRENT_LIST_DIR}/pins.txt" pins)
foreach(pin IN LISTS pins)
  separate_arguments(pin)
  list(POP_FRONT pin name hash url)
  # Downloads nothing when the file is there with this hash.
  file(DOWNLOAD "${url}" "${FLEET_DEPS}/${name}" EXPECTED_HASH SHA256=${hash} TLS_VERIFY ON)
endforeach()

# The fleet page's libraries, which npm checks against the hashes in its lock file.
set(page "${PROJECT_SOURCE_DIR}/src/service/page")
set(FLEET_PAGE_MODULES "${page}/node_modules")
set(FLEET_PAGE_LIBRARIES htm/dist/htm.mjs preact/dist/preact.mjs preact/hooks/dist/hooks.mjs uplot/dist/uPlot.esm.js
                         uplot/dist/uPlot.min.css)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${page}/package-lock.json")
if(NOT EXISTS "${FLEET_PAGE_MODULES}" OR NOT "${FLEET_PAGE_MODULES}/.package-lock.json" IS_NEWER_THAN "${page}/package-lock.json")
  execute_process(COMMAND npm ci --ignore-scripts --no-audit --no-fund WORKING_DIRECTORY "${page}" COMMAND_ERROR_IS_FATAL ANY)
endif()

find_package(Threads REQUIRED)
find_package(CURL REQUIRED)
find_package(LibArchive REQUIRED)
find_package(Boost 1.81 CONFIG REQUIRED)
set(absl_parts time_zone civil_time strings strings_internal int128 base spinlock_wait raw_logging_internal throw_delegate)
list(TRANSFORM absl_parts PREPEND absl_)
foreach(name ssl crypto re2 sqlite3 hiredis nghttp2 yaml-cpp utf8proc zstd absl_time ${absl_parts})
  unset(archive)
  if(FLEET_SMALL_OPENSSL AND name MATCHES "^(ssl|crypto)$") # Debian's headers serve for both, so a change only links again.
    find_library(archive NAMES lib${name}.a PATHS "${FLEET_DEPS}/openssl/lib" NO_DEFAULT_PATH REQUIRED NO_CACHE)
  else()
    find_library(archive NAMES lib${name}.a REQUIRED NO_CACHE)
  endif()
  add_library(third::${name} STATIC IMPORTED)
  set_target_properties(third::${name} PROPERTIES IMPORTED_LOCATION "${archive}")
endforeach()
target_link_libraries(third::ssl INTERFACE third::crypto)
list(TRANSFORM absl_parts PREPEND third::)
target_link_libraries(third::absl_time INTERFACE ${absl_parts})

add_library(simdjson STATIC "${FLEET_DEPS}/simdjson.cpp")
target_include_directories(simdjson SYSTEM PUBLIC "${FLEET_DEPS}")
target_compile_options(simdjson PRIVATE -w)
# Our documents are small, so the vector kernels would only add size.
target_compile_definitions(simdjson PUBLIC SIMDJSON_IMPLEMENTATION_ICELAKE=0 SIMDJSON_IMPLEMENTATION_HASWELL=0
                           SIMDJSON_IMPLEMENTATION_WESTMERE=0 SIMDJSON_IMPLEMENTATION_FALLBACK=1
                           SIMDJSON_DEVELOPMENT_CHECKS=0)

add_library(httplib INTERFACE)
target_include_directories(httplib SYSTEM INTERFACE "${FLEET_DEPS}")

# Boost's non-template code is compiled once, here, instead of in each file that includes it.
set(boost_parts asio/impl/src.hpp asio/ssl/impl/src.hpp beast/src.hpp)
list(TRANSFORM boost_parts REPLACE "(.+)" "#include <boost/\\1>")
list(JOIN boost_parts "\n" boost_source)
file(CONFIGURE OUTPUT boost.cpp CONTENT "${boost_source}\n")
add_library(boost STATIC "${CMAKE_CURRENT_BINARY_DIR}/boost.cpp")
target_compile_definitions(boost PUBLIC BOOST_ASIO_SEPARATE_COMPILATION BOOST_BEAST_SEPARATE_COMPILATION
                           BOOST_ASIO_NO_DEPRECATED)
target_link_libraries(boost PUBLIC Boost::headers third::ssl Threads::Threads)
