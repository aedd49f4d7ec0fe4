#include "sidecar.h"

#include <httplib.h>

#include "base/text.h"

namespace example {

// When the variable is missing there is no endpoint, so there is no default port to fall back on.
Sidecar::Sidecar() {
  if (const char* port = std::getenv("AGONES_SDK_HTTP_PORT")) {
    port_ = static_cast<int>(fleet::parse_integer(port).value_or(0));
  }
}

Json Sidecar::call(const std::string& method, const std::string& path, const Json& body) const {
  if (!*this) return {};
  httplib::Request request;
  request.method = method;
  request.path = path;
  if (method != "GET") request.body = body.dump();
  const httplib::Result response = httplib::Client("127.0.0.1", port_).send(request);
  // Once the container is stopping the endpoint is closed. That is no reason to try again.
  if (!response || response->status != 200) return {};
  const auto answer = Json::parse_envelope(response->body, {"context", "backfills.context"});
  return answer ? *answer : Json();
}

void Sidecar::watch(const std::function<void(const Json&)>& changed) const {
  httplib::Client client("127.0.0.1", port_);
  client.set_read_timeout(std::chrono::hours(24 * 20));  // A quiet stream is a healthy one.
  std::string unread;
  client.Get("/watch/gameserver", [&](const char* bytes, size_t size) {
    unread.append(bytes, size);
    for (size_t end = 0; (end = unread.find('\n')) != std::string::npos; unread.erase(0, end + 1)) {
      if (const auto line = Json::parse(unread.substr(0, end))) changed((*line)["result"]);
    }
    return true;
  });
}

}  // namespace example
