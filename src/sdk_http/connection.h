#pragma once

#include <array>
#include <atomic>
#include <string>
#include <string_view>

#include "base/time.h"
#include "io/fd.h"
#include "sdk/watchers.h"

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
  bool client_left() const;
  int fd() const { return socket_.get(); }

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

}  // namespace fleet::sdk_http
