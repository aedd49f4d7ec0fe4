# How our own libraries and programs are declared.

add_library(fleet_options INTERFACE)
target_include_directories(fleet_options INTERFACE "${PROJECT_SOURCE_DIR}/src")
target_compile_definitions(fleet_options INTERFACE FLEET_VERSION="${PROJECT_VERSION}")
target_compile_options(fleet_options INTERFACE -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
                       -Wno-missing-field-initializers $<$<BOOL:${FLEET_WERROR}>:-Werror>)
# GCC 12 reports these falsely inside std::string and std::variant (GCC bugs 105329 and 80635).
target_compile_options(fleet_options INTERFACE $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -Wno-maybe-uninitialized>)

# Clang reports this inside libstdc++ 12's std::stable_sort.
target_compile_options(fleet_options INTERFACE $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)

# A release compiles a target for size (s), for speed (2) or quickly (0). Each has its own precompiled header, since a
# compiler takes only one that was made with the same flags.
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
foreach(level s 2 0)
  add_library(precompiled_${level} OBJECT EXCLUDE_FROM_ALL "${PROJECT_BINARY_DIR}/empty.cpp")
  target_link_libraries(precompiled_${level} PRIVATE fleet_options)
  target_compile_options(precompiled_${level} PRIVATE $<$<CONFIG:Release>:-O${level}>)
  target_precompile_headers(precompiled_${level} PRIVATE "${PROJECT_SOURCE_DIR}/cmake/precompiled.h")
endforeach()

function(fleet_optimise target level)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O${level}>)
  set_property(TARGET ${target} PROPERTY PRECOMPILE_HEADERS_REUSE_FROM precompiled_${level})
endfunction()

# The sources of this folder, but for main.cpp, as library fleet_NAME. The other arguments are what it may use.
function(fleet_library name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(fleet_${name} STATIC ${sources})
  target_link_libraries(fleet_${name} PUBLIC fleet_options ${ARGN})
  fleet_optimise(fleet_${name} s)
endfunction()

# A folder compiles as one unit, but for the files that the simulation's planted bugs stand in for at link time.
function(fleet_compile_apart)
  if(NOT FLEET_SANITIZE)
    set_source_files_properties(${ARGN} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  endif()
endfunction()

# Under a sanitizer optimising doubles the time to compile, so it is kept for the libraries in which the tests spend most.
set(FLEET_HOT_LIBRARIES simdjson fleet_base fleet_cli fleet_chunks fleet_planner)

# A program in bin/. STATIC ones need no file at run time, except in a sanitizer build, which cannot link so.
function(fleet_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "STATIC" "" "SOURCES;USES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE fleet_options ${arg_USES})
  fleet_optimise(${name} s)
  # Or libcurl could bind to our OpenSSL. By name: hiding every archive would hide a sanitizer's malloc too.
  # One name to an option, since mold 1.10 runs out of memory on a list.
  target_link_options(${name} PRIVATE -Wl,--exclude-libs,libssl.a -Wl,--exclude-libs,libcrypto.a)
  if(FLEET_SANITIZE)
    # These go first, since the linker keeps the first copy of a template, and theirs are the optimised ones.
    list(TRANSFORM FLEET_HOT_LIBRARIES REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)
    target_link_options(${name} PRIVATE ${archives})
    set_property(TARGET ${name} PROPERTY LINK_DEPENDS ${archives})
  elseif(arg_STATIC)
    target_link_options(${name} PRIVATE -static -s)
  else()
    target_link_options(${name} PRIVATE -static-libstdc++ -static-libgcc)
  endif()
endfunction()

# Compiles files into `target`, as the map fleet::embedded::kNAME from their names to their text.
function(fleet_embed target name)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  foreach(file IN LISTS ARGN)
    file(READ "${file}" content)
    cmake_path(GET file FILENAME file_name)
    string(APPEND entries "{\"${file_name}\", R\"embedded(${content})embedded\"},\n")
  endforeach()
  configure_file("${PROJECT_SOURCE_DIR}/cmake/embedded.cpp.in" "embedded_${name}.cpp" @ONLY)
  set(source "${CMAKE_CURRENT_BINARY_DIR}/embedded_${name}.cpp")
  set_source_files_properties("${source}" PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)
  target_sources(${target} PRIVATE "${source}")
endfunction()
