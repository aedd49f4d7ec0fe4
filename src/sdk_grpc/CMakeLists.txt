fleet_library(sdk_grpc fleet_sdk fleet_net third::nghttp2)
fleet_favour_speed(fleet_sdk_grpc)
