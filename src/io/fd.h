#pragma once

#include <cerrno>
#include <string>
#include <string_view>
#include <utility>

#include "base/result.h"

namespace fleet::io {

// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd();

  explicit operator bool() const { return fd_ >= 0; }
  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }

 private:
  int fd_ = -1;
};

struct Pipe {
  Fd read;
  Fd write;
};

Result<Pipe> make_pipe();
void set_nonblocking(int fd);

Error describe_errno(int number, const std::string& what);

// "<what>: <errno's text>", with errno's name as the code. errno is read before anything can change it.
template <typename... Parts>
Error system_error(const Parts&... what) {
  const int number = errno;
  std::string text;
  ((text += what), ...);
  return describe_errno(number, text);
}

// Blocks until all is written. False, with errno set, if it cannot be.
bool write_all(int fd, std::string_view bytes);

inline constexpr size_t kMaxFileBytes = 4 << 20;

Result<std::string> read_file(const std::string& path, size_t max_bytes = kMaxFileBytes);
Result<std::string> read_argument(const std::string& path, size_t max_bytes = kMaxFileBytes);  // "-" is stdin.

enum class Lasts : uint8_t { a_crash, a_power_cut };

// For its owner alone. A reader finds the old bytes or the new.
Result<> replace_file(const std::string& path, std::string_view bytes, Lasts lasts = Lasts::a_crash);

// Asked of the kernel: after a pause, a loop has requests to read before it gets to the news that their clients left.
bool has_hung_up(int socket);

}  // namespace fleet::io
