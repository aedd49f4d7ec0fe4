fleet_library(store fleet_net Boost::headers third::sqlite3 third::hiredis)
fleet_embed(fleet_store Scripts "${CMAKE_CURRENT_SOURCE_DIR}/redis.lua")
fleet_optimise(fleet_store 2)
fleet_compile_apart(shared_store.cpp)
