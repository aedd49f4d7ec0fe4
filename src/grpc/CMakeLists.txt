fleet_library(grpc fleet_net third::nghttp2)
fleet_optimise(fleet_grpc 2)
