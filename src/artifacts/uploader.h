#pragma once

#include <atomic>

#include "artifacts/spool.h"
#include "base/token_bucket.h"
#include "net/http_client.h"

namespace fleet::artifacts {

// Posts the files of a spool, one at a time, and leaves the network to the players while there are any. It reads from
// disk on its loop, so give it a worker's.
class Uploader {
 public:
  struct Target {
    Url url;
    net::TlsContext tls;
    std::optional<double> limit_mbit;
    Millis timeout = 60s;
  };
  using Done = std::function<void(const Result<int>& status)>;

  using Answered = std::function<void(const Result<net::HttpAnswer>&)>;

  Uploader(io::Loop& loop, Target target, const std::atomic<bool>& is_paced);

  // These call back later.
  void send(const Spool& spool, const Artifact& artifact, net::Headers headers, Done done);
  void send_part(const Spool& spool, const std::string& id, uint64_t offset, uint64_t size, net::HttpRequest request,
                 Answered answered);
  void call(net::HttpRequest request, Answered answered);
  bool is_busy() const { return client_.is_busy() || failure_.armed(); }
  uint64_t sent_bytes() const { return sent_bytes_; }

 private:
  Millis pace(size_t bytes);

  const Target target_;
  const std::atomic<bool>& is_paced_;
  TokenBucket bandwidth_;
  io::Fd file_;
  net::HttpClient client_;
  Timer failure_;
  uint64_t sent_bytes_ = 0;
};

}  // namespace fleet::artifacts
