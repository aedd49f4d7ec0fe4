fleet_library(sdk_grpc fleet_sdk fleet_grpc)
fleet_optimise(fleet_sdk_grpc 2)
