fleet_library(api fleet_history fleet_players fleet_providers fleet_net)
file(GLOB page CONFIGURE_DEPENDS ../page/*.html ../page/*.css ../page/*.js)
list(TRANSFORM FLEET_PAGE_LIBRARIES PREPEND "${FLEET_PAGE_MODULES}/")
fleet_embed(fleet_api Documents "${PROJECT_SOURCE_DIR}/docs/openapi/discovery.json" ${page} ${FLEET_PAGE_LIBRARIES})
