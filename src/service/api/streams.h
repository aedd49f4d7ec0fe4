#pragma once

#include <list>

#include "net/http_server.h"
#include "service/api/stream_writers.h"
#include "service/service.h"

namespace fleet::api {

struct ApiCall;

// Operators' open log and resource streams: keeps their leases alive, and turns the batches of agents and nodes into
// NDJSON.
//
// An agent sends one replay at a time, and its live lines carry on from the replay's end. So a stream takes the first
// replay that begins, whoever asked for it, and then the live lines. When its agent reconnects, it does so again.
class Streams {
 public:
  static constexpr Millis kRenewal = 3s;  // Far inside the lease, so that a stream soon resumes after a reconnection.
  static constexpr Millis kReplayTimeout = 10s;
  static constexpr Millis kLongestSilence = 15s;  // Or a proxy would close it.

  Streams(service::Service& service, size_t limit);

  void open(const ApiCall& call, const service::PeerAddress& address,
            const Json& log_source);             // No source means resource ticks.
  bool open_providers_log(const ApiCall& call);  // False if the output is its agent's to give.
  void end_where(const service::TokenTest& unwanted);

 private:
  enum class Phase : uint8_t { awaiting_replay, replaying, live };

  // How far a stream has come. Many lines may share one time.
  struct Position {
    int64_t at = 0;
    int64_t items_at_that_time = 0;
  };

  // A frame's items, which are turned into text once for all its readers.
  struct Batch {
    bool begins_replay;
    bool is_replay;
    bool ends_replay;
    std::vector<int64_t> times;
    Piece lines;
  };

  struct Stream {
    std::shared_ptr<StreamWriter> writer;
    std::string credential;
    service::PeerAddress server;
    Json source;
    std::string connection;  // A node's.
    bool follows;
    Time progress_at;
    Time written_at;
    Phase phase = Phase::awaiting_replay;
    Position sent;
    Position to_skip;                     // In this replay.
    std::shared_ptr<void> providers_log;  // In place of a lease.

    bool is_repeat(int64_t at);
  };

  Batch read_batch(const Json& frame);
  bool take(Stream& stream, const Batch& batch);  // These two answer false once the stream is over.
  bool keep_alive(Stream& stream);

  bool is_full() const { return streams_.size() + unanswered_.size() >= limit_; }
  std::string connection_of(const service::PeerAddress& address) const;
  void await_replay(const service::PeerAddress& address);
  void end_if(const std::function<bool(Stream&)>& is_over);
  void renew();

  service::Service& service_;
  size_t limit_;
  StreamWriters writers_{service_.context.scheduler};
  std::list<Stream> streams_;
  std::list<Stream> unanswered_;  // By their providers, so they have no writer yet.
  Timer renewal_;
};

}  // namespace fleet::api
