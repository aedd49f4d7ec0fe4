#pragma once

#include <array>
#include <atomic>

#include "io/fd.h"
#include "sdk_http/http.h"

namespace fleet::sdk_http {

// One client's socket, buffered, for the thread that serves it. Any thread may call cut() and the const methods.
class Connection {
 public:
  Connection(io::Fd socket, Millis timeout);  // 0 waits for ever.

  bool await_input();  // False once the client has left.
  size_t read(char* out, size_t size);
  bool has_input() const { return !input_.empty(); }

  void write(std::string_view bytes) { output_ += bytes; }
  bool flush();

  // From here on, waiting also ends when the watcher is woken, and fails when it is cut off.
  void attach(std::shared_ptr<sdk::Watcher> watcher);
  sdk::Watcher* watcher() const { return watcher_.get(); }
  enum class Woken : uint8_t { by_client, by_watcher, to_end };
  Woken await_client_or_watcher();
  void discard_input() { input_ = {}; }

  // Lets the client read our last answer: closing on unread input would reset the connection.
  void linger();

  void cut();  // Ends every wait.
  bool is_cut() const { return cut_; }
  int fd() const { return socket_.get(); }

  // Between its thread and the server's loop.
  std::atomic<bool> busy = false;  // It is being answered, or it watches.
  std::atomic<Time> answered_at = Time();
  std::atomic<uint64_t> fences = 0;
  std::atomic<bool> left_before_fence = false;

 private:
  Woken await(short events);

  io::Fd socket_;
  Millis timeout_;
  std::atomic<bool> cut_ = false;
  std::shared_ptr<sdk::Watcher> watcher_;
  std::array<char, 4096> buffer_{};
  std::string_view input_;
  std::string output_;
};

// Serves HTTP and WebSocket on a connection until it ends. This keeps cpp-httplib, which is slow to compile, in one
// file.
using Protocol = std::function<void(Connection&)>;
Protocol make_protocol(Handler handler);

}  // namespace fleet::sdk_http
