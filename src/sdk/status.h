#pragma once

#include "base/result.h"
#include "config/config.h"

namespace fleet::sdk {

enum class GrpcCode : uint8_t {
  ok = 0,
  unknown = 2,
  invalid_argument = 3,
  not_found = 5,
  resource_exhausted = 8,
  failed_precondition = 9,
  aborted = 10,
  unimplemented = 12,
  internal = 13
};

struct Status {
  GrpcCode grpc;
  int http;
};

// One table for both transports.
inline Status status_of(const Error& error, config::Profile profile) {
  using enum GrpcCode;
  if (error.code == "refused") {
    return profile == config::Profile::agones ? Status{unknown, 500} : Status{failed_precondition, 409};
  }
  if (error.code == "not_found") return {not_found, 404};
  if (error.code == "stale") return {aborted, 409};
  if (error.code == "too_large") return {resource_exhausted, 413};
  if (error.code == "full") return {resource_exhausted, 503};
  if (error.code == "unimplemented") return {unimplemented, 501};
  if (error.code == "malformed") return {internal, 400};
  return {invalid_argument, 400};
}

}  // namespace fleet::sdk
