#pragma once

#include "session/view.h"

namespace fleet::sdk_grpc {

using SharedBytes = std::shared_ptr<const std::string>;

// The GameServer message. Only the loop may ask.
SharedBytes message_of(const session::SharedView& view);

}  // namespace fleet::sdk_grpc
