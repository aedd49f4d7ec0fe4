fleet_library(api fleet_files fleet_history fleet_players fleet_nodes fleet_grpc)
fleet_optimise(fleet_api 2)

# Two units, which compile side by side. What a busy route runs is all in the first, where it can be inlined.
get_target_property(sources fleet_api SOURCES)
set_target_properties(fleet_api PROPERTIES UNITY_BUILD_MODE GROUP)
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP serving)
set_source_files_properties(about.cpp apps.cpp common_shapes.cpp deployment_status.cpp deployments.cpp evidence.cpp
                            files.cpp fleet_config.cpp history.cpp images.cpp inspection.cpp launches.cpp machines.cpp
                            metrics.cpp nodes.cpp operations.cpp overview.cpp pushes.cpp routes.cpp shape.cpp trends.cpp
                            PROPERTIES UNITY_GROUP operating)

file(GLOB page CONFIGURE_DEPENDS ../page/*.html ../page/*.css ../page/*.js)
list(TRANSFORM FLEET_PAGE_LIBRARIES PREPEND "${FLEET_PAGE_MODULES}/")
fleet_embed(fleet_api Documents "${PROJECT_SOURCE_DIR}/docs/openapi/discovery.json" ${page} ${FLEET_PAGE_LIBRARIES})
