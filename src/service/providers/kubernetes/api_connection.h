#pragma once

#include "net/http_client.h"
#include "service/providers/kubernetes/settings.h"

namespace fleet::kubernetes {

// One line to the API server, for one request at a time.
class ApiConnection {
 public:
  static constexpr size_t kMaxAnswerBytes = 64 << 20;

  struct Answer {
    int status = 0;       // 0 if there was none.
    std::string problem;  // Unless it succeeded.
    Json body;
    Seconds retry_after = 0s;

    bool is_passing_trouble() const { return status == 0 || status == 429 || status >= 500; }
  };

  ApiConnection(io::Loop& loop, const Settings& settings)
      : settings_(settings), client_(loop, settings.url, settings.tls) {}

  void send(net::HttpRequest request, std::function<void(const Answer&)> done);
  void drop() { client_.drop(); }
  bool is_busy() const { return client_.is_busy(); }

 private:
  const Settings& settings_;
  net::HttpClient client_;
};

Result<Json> parse_object(std::string_view text);
std::string as_words(const Json& message);  // One line, of a bounded length.

}  // namespace fleet::kubernetes
