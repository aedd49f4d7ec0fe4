#pragma once

#include <map>

#include "service/api/call.h"

namespace fleet::api {

// Operators' open log and resource streams: keeps their leases alive, and turns the agents' batches into NDJSON.
class Streams {
 public:
  static constexpr size_t kMaxStreams = 512;
  static constexpr Millis kRenewal = 3s;  // Far inside the lease, so that a stream soon resumes after a reconnection.
  static constexpr Millis kReplayPatience = 10s;

  explicit Streams(service::Service& service);

  void open(const Call& call, std::string log_source, bool follows);  // No source means resource ticks.
  void end_all();

 private:
  struct Stream {
    std::shared_ptr<net::HttpExchange> exchange;
    service::Address server;
    std::string source;
    bool follows;
    Time progress_at;
    bool replayed = false;
    int64_t newest = 0;  // The time of the last line or tick sent.
  };

  static bool pass_on(const std::string& id, Stream& stream, const Json& frame);
  void feed(const service::Address& from, const Json& frame);
  void renew();

  service::Service& service_;
  std::map<std::string, Stream> streams_;  // By replay id.
  Timer renewal_;
};

}  // namespace fleet::api
