#pragma once

#include <deque>
#include <list>

#include "net/http_server.h"

namespace fleet::api {

using Piece = std::shared_ptr<const std::string>;  // Lines that many readers may be waiting for.

// Where a stream's NDJSON goes: an HTTP body or, for a caller that asks for one, a WebSocket. A browser has only six
// HTTP connections for all its tabs.
class StreamWriter {
 public:
  explicit StreamWriter(std::shared_ptr<net::HttpExchange> exchange);

  bool is_open();
  void cut();  // Drops what waits.

 private:
  friend class StreamWriters;

  bool pass_some_on();

  std::shared_ptr<net::HttpExchange> exchange_;
  std::unique_ptr<MessageSocket> socket_;
  bool is_open_ = true;
  std::deque<Piece> backlog_;
  size_t backlog_bytes_ = 0;
  Time cut_at_ = kNever;  // Once it is to end.
};

// Feeds all readers within one budget of memory, and a few for each turn of the loop.
class StreamWriters {
 public:
  static constexpr size_t kMaxBytes = 32 << 20;  // Past it, whoever is furthest behind is cut off.

  explicit StreamWriters(Scheduler& scheduler) : scheduler_(scheduler), timer_(scheduler) {}

  std::shared_ptr<StreamWriter> open(std::shared_ptr<net::HttpExchange> exchange);
  Piece share(std::string lines);
  void write(StreamWriter& writer, const Piece& piece);
  void end(StreamWriter& writer);  // After what waits.

 private:
  void pass_on_in(Millis delay);
  void pass_on();

  Scheduler& scheduler_;
  std::shared_ptr<size_t> bytes_ = std::make_shared<size_t>(0);
  std::list<std::shared_ptr<StreamWriter>> writers_;  // Whoever has waited longest for a turn is first.
  Timer timer_;
};

}  // namespace fleet::api
