#pragma once

#include "grpc/session.h"
#include "service/api/api.h"

namespace fleet::api {

// Agones's allocator service over gRPC, beside gRPC's own health check.
class GrpcAllocator {
 public:
  static constexpr size_t kMaxConnections = 256;

  GrpcAllocator(Discovery& discovery, Api& api) : discovery_(discovery), api_(api) {}

  grpc::Service service();
  void drain(Task drained);  // Takes no more calls, and calls back once those in progress are answered.

 private:
  class Allocate;
  class HealthCheck;

  Result<const Principal*> admit(std::string_view bearer, const net::CertificateChain& client) const;
  void note_answer();

  Discovery& discovery_;
  Api& api_;
  size_t unanswered_ = 0;
  bool is_draining_ = false;
  Task drained_;
};

}  // namespace fleet::api
