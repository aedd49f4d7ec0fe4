#pragma once

#include "grpc/session.h"
#include "io/loop.h"
#include "sdk/call.h"

namespace fleet::sdk_grpc {

inline constexpr size_t kMaxMessageBytes = 256 << 10;

struct Host {
  io::Loop& loop;
  const session::Access& access;
  sdk::Watchers& watchers;
  Task count_call = [] {};
};

grpc::Service make_service(const Host& host);

}  // namespace fleet::sdk_grpc
