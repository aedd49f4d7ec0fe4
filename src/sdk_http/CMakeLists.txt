fleet_library(sdk_http fleet_sdk fleet_net httplib)
