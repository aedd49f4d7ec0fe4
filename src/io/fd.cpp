#include "io/fd.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <system_error>

#include "base/text.h"

namespace fleet::io {

Fd::~Fd() {
  const int saved = errno;
  if (fd_ >= 0) close(fd_);
  errno = saved;
}

Result<Pipe> make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return system_error("cannot make a pipe");
  return Pipe{Fd(ends[0]), Fd(ends[1])};
}

void set_nonblocking(int fd) { fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK); }

Error describe_errno(int number, const std::string& what) {
  const char* name = strerrorname_np(number);
  return {cat(what, ": ", std::generic_category().message(number)), ErrorCode::foreign(name != nullptr ? name : "")};
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(fd, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<size_t>(written));
    } else if (errno == EAGAIN) {  // An inherited descriptor may be non-blocking.
      pollfd writable{.fd = fd, .events = POLLOUT};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

namespace {

Result<std::string> read_to_end(int fd, const std::string& name, size_t max_bytes) {
  std::string text;
  std::array<char, 4096> buffer{};
  while (text.size() <= max_bytes) {
    const ssize_t count = read(fd, buffer.data(), buffer.size());
    if (count == 0) return text;
    if (count < 0 && errno != EINTR) return system_error("cannot read ", name);
    if (count > 0) text.append(buffer.data(), static_cast<size_t>(count));
  }
  return Error{cat(name, " is larger than ", max_bytes, " bytes")};
}

}  // namespace

Result<std::string> read_file(const std::string& path, size_t max_bytes) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return file ? read_to_end(file.get(), path, max_bytes) : system_error("cannot read ", path);
}

// Not by way of /dev/stdin, which cannot be opened when it is a socket.
Result<std::string> read_argument(const std::string& path, size_t max_bytes) {
  return path == "-" ? read_to_end(STDIN_FILENO, "stdin", max_bytes) : read_file(path, max_bytes);
}

Result<> replace_file(const std::string& path, std::string_view bytes, Lasts lasts) {
  const auto flush = [&](const Fd& what) { return lasts == Lasts::a_crash || fsync(what.get()) == 0; };
  const std::string draft = path + ".new";
  const Fd file(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (file && write_all(file.get(), bytes) && flush(file) && rename(draft.c_str(), path.c_str()) == 0) {
    flush(Fd(open(path.substr(0, path.rfind('/') + 1).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)));
    return {};
  }
  return system_error("cannot write ", path);
}

bool has_hung_up(int socket) {
  pollfd check{socket, POLLRDHUP, 0};
  return poll(&check, 1, 0) > 0;
}

}  // namespace fleet::io
