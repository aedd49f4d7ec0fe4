fleet_library(sdk_grpc fleet_sdk fleet_net third::nghttp2)
