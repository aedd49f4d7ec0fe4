#pragma once

#include <functional>

#include "base/json.h"
#include "ctl/target.h"

namespace fleet::ctl {

// Discovery's HTTP API, by libcurl. Its errors say what to do next.
class Client {
 public:
  explicit Client(Target target) : target_(std::move(target)) {}

  // "{app}" in a path stands for the app.
  Result<Json> call(const std::string& method, const std::string& path, const Json& body = {},
                    const std::string& if_match = "");
  const Target& target() const { return target_; }
  Result<> read_bytes(const std::string& path, const std::function<void(std::string_view)>& on_bytes);
  Result<> read_lines(const std::string& path, const std::function<void(const Json& line)>& on_line);

 private:
  // A timeout of 0 is none.
  Result<> send(const std::string& method, std::string path, const Json& body, const std::string& if_match,
                long timeout_seconds, const std::function<void(std::string_view)>& on_success);

  Target target_;
};

}  // namespace fleet::ctl
