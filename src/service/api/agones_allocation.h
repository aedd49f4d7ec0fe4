#pragma once

#include "service/api/discovery.h"

// Agones's allocation request, whichever protocol has brought it.
namespace fleet::api {

struct AgonesStatus {
  int code;  // gRPC's.
  int http;
};
AgonesStatus agones_status_of(const Error& error);

struct AgonesCall {
  const Principal& principal;
  std::string key;  // Empty if the caller will not ask again.
  const Json& request;
  Warnings& warnings;  // Of the keys that are ignored. They are all there before the caller is answered.
};
void allocate_as_agones(Discovery& discovery, const AgonesCall& call, service::Caller caller);

}  // namespace fleet::api
