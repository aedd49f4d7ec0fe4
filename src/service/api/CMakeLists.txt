fleet_library(api fleet_history fleet_players fleet_providers fleet_net)
set(page "${CMAKE_CURRENT_SOURCE_DIR}/../page")
fleet_embed(fleet_api OpenApi "${PROJECT_SOURCE_DIR}/docs/openapi/discovery.json"
            PageHtml "${page}/index.html" PageCss "${page}/page.css" PageMain "${page}/main.js" PageApi "${page}/api.js"
            PageDom "${page}/dom.js" PageServers "${page}/servers.js" PageDetail "${page}/detail.js"
            PageSettings "${page}/settings.js")
