fleet_library(chunks_client fleet_chunks CURL::libcurl)
