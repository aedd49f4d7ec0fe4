fleet_library(sdk_http fleet_session fleet_net httplib)
