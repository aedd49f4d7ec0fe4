fleet_library(discovery fleet_session)
fleet_compile_apart(match_feed.cpp)
