fleet_library(sdk_grpc fleet_sdk fleet_net third::nghttp2)
fleet_optimise(fleet_sdk_grpc 2)
