#pragma once

#include <map>

#include "grpc/rpc.h"
#include "net/certificates.h"

struct nghttp2_session;

namespace fleet::grpc {

// What is known of a call before its messages.
struct Head {
  std::string path;
  std::string authorization;
  std::string idempotency_key;
  bool is_grpc = false;
};

// What every connection to a port serves.
struct Service {
  std::function<Result<std::shared_ptr<Rpc>>(const Head&, const net::CertificateChain& client)> open;
  std::function<int(const Error&)> code_of;
  std::string_view where_rest_is;  // A sentence, for a client that speaks HTTP/1.
};

// One client's HTTP/2, as bytes in and bytes out. Nothing in it times out: most SDKs never reopen a stream.
class Session {
 public:
  static constexpr uint32_t kMaxStreams = 256;
  static constexpr size_t kMaxLasting = kMaxStreams / 2;  // Feeds and pings, which must leave room for calls.
  static constexpr size_t kMaxHeldBytes = 2 << 20;        // Of half-sent requests and unread answers.

  // `woken`: there is output that no input caused. It may destroy the session.
  Session(const Service& service, Task woken);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  Result<> receive(std::string_view bytes);  // After an error, close.
  void write_to(std::string& out, size_t enough);
  void all_sent();  // What write_to() gave has left.

  void fence();  // Tells each call that has begun.
  bool is_over() const;
  bool is_busy() const;  // It has a call that lasts, or one that awaits its answer.

  net::CertificateChain client_certificates;

 private:
  struct Stream {
    Head head;                 // Until it is admitted.
    std::shared_ptr<Rpc> rpc;  // From then on, unless it is refused.
  };
  struct Callbacks;

  Stream* find(int32_t id);
  size_t lasting() const;
  Result<> admit(Stream& stream);
  Result<> check_room() const;
  void take(int32_t id, std::string_view bytes);
  void finish(int32_t id, Stream& stream);
  void refuse(int32_t id, Stream& stream, const Error& error);
  void hear(int32_t id, Rpc::News news);

  const Service& service_;
  Task woken_;
  nghttp2_session* http2_ = nullptr;
  std::map<int32_t, Stream> streams_;
  bool is_receiving_ = false;
  Task after_sending_;
};

}  // namespace fleet::grpc
