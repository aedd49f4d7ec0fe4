fleet_library(process fleet_io)
# GCC 12 reports this falsely inside Boost.Process.
set_source_files_properties(spawn.cpp PROPERTIES COMPILE_OPTIONS -Wno-array-bounds)
