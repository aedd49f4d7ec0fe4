fleet_library(sdk_gamelift fleet_sdk fleet_net)
