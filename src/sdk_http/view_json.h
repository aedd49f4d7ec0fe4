#pragma once

#include "session/view.h"

namespace fleet::sdk_http {

// The GameServer object, with every key that the stock Unity SDK needs in order to parse it. Any thread may ask.
std::shared_ptr<const std::string> json_of(const session::SharedView& view);

}  // namespace fleet::sdk_http
