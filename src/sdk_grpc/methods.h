#pragma once

#include "grpc/protobuf.h"
#include "grpc/rpc.h"
#include "sdk/call.h"

// The SDK's calls as gRPC. These read and write protobuf; sdk::Call has the rules.
namespace fleet::sdk_grpc {

using grpc::Reader;
using grpc::SharedBytes;
using grpc::Writer;
using Shape = grpc::Rpc::Shape;

SharedBytes message_of(const session::SharedView& view);  // The GameServer message. Only the loop may ask.

struct Reply {
  SharedBytes message;
  std::shared_ptr<sdk::Watcher> watcher;  // Instead of a message: its views.
  Task after_sending;
};

struct Method {
  std::string_view path;
  Result<Reply> (*handle)(const sdk::Call&, const Reader& request);
  Shape shape = Shape::unary;
};

std::span<const Method> methods();

Result<Reply> invoke(const Method& method, const sdk::Call& call, std::string_view message);

}  // namespace fleet::sdk_grpc
