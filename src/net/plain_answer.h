#pragma once

#include "net/http_server.h"

namespace fleet::net {

inline HttpResponse plain_answer(int status, const std::string& text) { return {status, "text/plain", text + "\n"}; }

}  // namespace fleet::net
