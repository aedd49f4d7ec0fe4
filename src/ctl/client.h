#pragma once

#include <functional>
#include <string>

#include "base/json.h"

namespace fleet::ctl {

// Where Discovery is, and who we are to it.
struct Target {
  std::string url;
  std::string token;
  std::string ca_file;
  std::string app;  // Empty: the token's.
};

// Discovery's HTTP API, by libcurl. Its errors say what to do next.
class Client {
 public:
  explicit Client(Target target) : target_(std::move(target)) {}

  // "{app}" in a path stands for the app.
  Result<Json> call(const std::string& method, const std::string& path, const Json& body = {},
                    const std::string& if_match = "");
  Result<> read_lines(const std::string& path, const std::function<void(const Json& line)>& on_line);

 private:
  using OnBytes = std::function<void(std::string_view)>;

  struct Request {
    std::string method;
    std::string path;
    Json body;
    std::string if_match;
    bool may_last = false;
  };

  Result<> send(Request request, const OnBytes& on_success);
  std::string advice_on(int curl_code) const;
  Result<> find_app();

  Target target_;
};

}  // namespace fleet::ctl
