#include "sdk_http/connection.h"

#include <poll.h>
#include <sys/socket.h>

#include "io/loop.h"

namespace fleet::sdk_http {

namespace {

void set_receive_timeout(int socket, Millis timeout) {
  const timeval limit{.tv_sec = timeout / 1s, .tv_usec = (timeout % 1s).count() * 1000};
  setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
}

}  // namespace

Connection::Connection(io::Fd socket, Millis timeout) : socket_(std::move(socket)), timeout_(timeout) {
  if (timeout > 0ms) set_receive_timeout(fd(), timeout);
}

bool Connection::await_input() {
  if (has_input()) return true;
  if (!flush() || cut_) return false;
  const ssize_t count = recv(fd(), buffer_.data(), buffer_.size(), 0);
  input_ = {buffer_.data(), static_cast<size_t>(std::max<ssize_t>(count, 0))};
  return has_input();
}

size_t Connection::read(char* out, size_t size) {
  if (!await_input()) return 0;
  const size_t count = input_.copy(out, size);
  input_.remove_prefix(count);
  return count;
}

bool Connection::flush() {
  std::string_view rest = output_;
  while (!rest.empty()) {
    const ssize_t sent = send(fd(), rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent >= 0) {
      rest.remove_prefix(sent);
    } else if (errno != EAGAIN || await(POLLOUT) == Woken::to_end) {
      cut();
      break;
    }
  }
  const bool sent_all = rest.empty();
  output_.clear();
  if (output_.capacity() > 4 * buffer_.size()) output_.shrink_to_fit();
  return sent_all;
}

void Connection::attach(std::shared_ptr<sdk::Watcher> watcher) {
  watcher_ = std::move(watcher);
  // Otherwise the kernel would hold megabytes for a reader that has stopped, on top of what we count.
  constexpr int kSendBuffer = 128 << 10;
  setsockopt(fd(), SOL_SOCKET, SO_SNDBUF, &kSendBuffer, sizeof kSendBuffer);
}

Connection::Woken Connection::await_client_or_watcher() {
  if (!flush() || watcher_->is_cut_off()) return Woken::to_end;
  return has_input() ? Woken::by_client : await(POLLIN);
}

Connection::Woken Connection::await(short events) {
  // POLLRDHUP: a watcher that has left must be noticed while there is nothing to send it.
  std::array<pollfd, 2> waits = {
      {{fd(), static_cast<short>(events | POLLRDHUP), 0}, {watcher_ ? watcher_->wake_fd() : -1, POLLIN, 0}}};
  if (poll(waits.data(), waits.size(), timeout_ > 0ms ? static_cast<int>(timeout_.count()) : -1) <= 0) {
    return Woken::to_end;
  }
  if (waits[1].revents != 0) {
    watcher_->clear_wake();
    return watcher_->is_cut_off() ? Woken::to_end : Woken::by_watcher;
  }
  return (waits[0].revents & events) != 0 ? Woken::by_client : Woken::to_end;
}

void Connection::linger() {
  constexpr Millis kLongest = 1s;
  flush();
  shutdown(fd(), SHUT_WR);
  set_receive_timeout(fd(), kLongest);
  const Time end = io::now() + kLongest;
  while (await_input() && io::now() < end) discard_input();
}

void Connection::cut() {
  cut_ = true;
  shutdown(fd(), SHUT_RD);  // What is being written may still go out.
}

void Connection::become_idle(Time now) {
  answered_at_ = now;
  busy_ = false;
}

void Connection::fence() {
  ++fences_;
  if (io::has_hung_up(fd())) left_before_fence_ = true;
}

}  // namespace fleet::sdk_http
