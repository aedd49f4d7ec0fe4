#pragma once

#include "base/json.h"
#include "base/scheduler.h"
#include "sdk/watchers.h"

namespace fleet::sdk_http {

inline constexpr size_t kMaxBodyBytes = 64 << 10;

struct Response {
  int status = 200;
  std::string body;
  std::string_view content_type = "application/json";
  std::shared_ptr<sdk::Watcher> watcher;  // Instead of a body: its views, as lines or as WebSocket messages.
  Task after_sending;
};

inline Response refusal(int status, const std::string& message) { return {status, Json{{"message", message}}.dump()}; }

struct Request {
  std::string_view method;
  std::string_view target;
  std::string_view body;
  std::optional<Error> bad_body;   // It is unreadable, or its code is `too_large`.
  std::function<bool()> is_stale;  // It was sent before the last fence().
};

using Handler = std::function<Response(const Request&)>;

}  // namespace fleet::sdk_http
