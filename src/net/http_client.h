#pragma once

#include "net/websocket.h"

namespace fleet::net {

// It is read from disk on the loop, so give it a loop of its own.
struct FileBody {
  int fd;  // Stays open until the answer.
  uint64_t size;
  std::function<Millis(size_t bytes)> pace;  // How long to wait before asking again; 0 lets the bytes go.
  uint64_t offset = 0;
};

struct HttpRequest {
  std::string method;
  std::string target;
  Headers headers;
  std::string body;
  std::optional<FileBody> file;  // Instead.
  Millis timeout = 60s;          // With a peer that neither takes nor sends anything.
  size_t max_answer_bytes = 0;   // With 0, the answer's body is not read.
  // Takes a successful answer's body as it comes, however long, beginning with an empty piece.
  std::function<void(std::string_view piece)> stream;
};

struct HttpAnswer {
  int status = 0;
  std::string body;
  Seconds retry_after = 0s;
  std::string etag;

  bool ok() const { return status / 100 == 2; }
};

// Makes one request at a time to one server, on a connection that it keeps for a few seconds after each. Nothing is
// called from inside send(), or for a request that has been dropped.
class HttpClient {
 public:
  using Done = std::function<void(Result<HttpAnswer>)>;

  HttpClient(io::Loop& loop, Url server, TlsContext tls)
      : loop_(loop), server_(std::move(server)), tls_(std::move(tls)) {}
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;
  ~HttpClient() { drop(); }

  void send(HttpRequest request, Done done);  // Drops any that is under way.
  void drop();
  bool is_busy() const;

 private:
  class Connection;

  io::Loop& loop_;
  const Url server_;
  const TlsContext tls_;
  std::shared_ptr<Connection> connection_;
};

}  // namespace fleet::net
