#pragma once

#include <functional>
#include <string>

#include "base/json.h"

namespace example {

using fleet::Json;

// All of a game's integration is plain HTTP to 127.0.0.1. With no sidecar, every call answers null.
class Sidecar {
 public:
  Sidecar();

  explicit operator bool() const { return port_ != 0; }

  Json call(const std::string& method, const std::string& path, const Json& body = Json::object()) const;

  // Calls `changed` with the GameServer, at once and after each change, until the stream ends.
  void watch(const std::function<void(const Json& game_server)>& changed) const;

 private:
  int port_ = 0;
};

}  // namespace example
