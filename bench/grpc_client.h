#pragma once

#include "tools.h"

struct nghttp2_session;

namespace fleet::bench {

// One gRPC connection that sends empty messages and decodes nothing, so that the server is what is measured.
class Grpc {
 public:
  explicit Grpc(const std::string& port);  // Waits until it listens.
  Grpc(const Grpc&) = delete;
  Grpc& operator=(const Grpc&) = delete;
  ~Grpc();

  void watch_and_ping();  // Opens both streams, and leaves them open.

  // Calls GetGameServer for as long as `goes_on`, which is told the answers so far. Answers the calls a second.
  double get_views(size_t in_flight, const std::function<bool(size_t answers)>& goes_on);

  void allocate();  // One call to Agones's allocator, for any server that is ready.

 private:
  struct Callbacks;

  void start(std::string_view path, bool stays_open = false);
  void exchange();

  io::Fd socket_;
  nghttp2_session* http2_ = nullptr;
  size_t started_ = 0;
  size_t succeeded_ = 0;
  size_t bytes_heard_ = 0;
};

}  // namespace fleet::bench
