fleet_library(node_builds fleet_net fleet_recycle CURL::libcurl LibArchive::LibArchive)
