#pragma once

#include <array>
#include <atomic>
#include <string>
#include <string_view>

#include "base/time.h"
#include "io/fd.h"
#include "sdk/watchers.h"

namespace fleet::sdk_http {

// One client's socket, buffered, for the thread that serves it. Any thread may call cut(), fence() and the const
// methods.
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

  // It is busy while it is being answered, or watches.
  void become_busy() { busy_ = true; }
  void become_idle(Time now);
  Time idle_since() const { return busy_ || cut_ ? kNever : answered_at_.load(); }

  // A request is stale if a fence has come since it began, or if its client had left before one.
  void fence();
  uint64_t fences() const { return fences_; }
  bool is_stale(uint64_t fences_at_start) const { return left_before_fence_ || fences_ != fences_at_start; }

 private:
  Woken await(short events);

  io::Fd socket_;
  Millis timeout_;
  std::atomic<bool> cut_ = false;
  std::atomic<bool> busy_ = false;
  std::atomic<Time> answered_at_ = Time();
  std::atomic<uint64_t> fences_ = 0;
  std::atomic<bool> left_before_fence_ = false;
  std::shared_ptr<sdk::Watcher> watcher_;
  std::array<char, 4096> buffer_{};
  std::string_view input_;
  std::string output_;
};

}  // namespace fleet::sdk_http
