#include "io/output_stream.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/fd.h"
#include "io/file_identity.h"
#include "io/thread.h"

namespace fleet::io {

namespace {

struct Rotation {
  std::string path;
  std::string older;
  size_t max_bytes;
  std::mutex mutex;

  void turn_if_full(int fd) {
    const std::lock_guard lock(mutex);
    struct stat facts{};
    if (fstat(fd, &facts) != 0 || static_cast<size_t>(facts.st_size) < max_bytes) return;
    const auto identity = FileIdentity::own();
    rename(path.c_str(), older.c_str());
    const Fd fresh(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR));
    if (!fresh) {
      std::ignore = ftruncate(fd, 0);  // The bound matters more than the lines.
      return;
    }
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) dup2(fresh.get(), stream);
  }
};

Rotation* rotation = nullptr;

}  // namespace

void OutputStream::rotate(std::string path, std::string older, size_t max_bytes) {
  rotation = new Rotation{std::move(path), std::move(older), max_bytes};
}

// Never destroyed: at exit the writer may still be stuck in write().
OutputStream& OutputStream::out() {
  static auto* const output = new OutputStream(STDOUT_FILENO);
  return *output;
}

OutputStream& OutputStream::err() {
  static auto* const output = new OutputStream(STDERR_FILENO);
  return *output;
}

bool OutputStream::put(std::string bytes) {
  {
    const std::lock_guard lock(mutex_);
    if (!started_) started_ = start_detached([this] { write_forever(); });
    if (bytes_ >= kMaxBytes) return false;
    bytes_ += bytes.size();
    queue_.push_back(std::move(bytes));
  }
  changed_.notify_all();
  return true;
}

bool OutputStream::full(Task on_room) {
  const std::lock_guard lock(mutex_);
  if (bytes_ < kFullBytes) return false;
  on_room_ = std::move(on_room);
  return true;
}

void OutputStream::flush(Millis timeout) {
  std::unique_lock lock(mutex_);
  on_room_ = nullptr;
  while (bytes_ > 0) {
    const size_t before = bytes_;
    if (!changed_.wait_for(lock, timeout, [&] { return bytes_ < before; })) return;
  }
}

void OutputStream::write_forever() {
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [this] { return !queue_.empty(); });
    const std::string bytes = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    write_all(fd_, bytes);  // A reader that has left gets nothing, and there is nobody to tell.
    if (rotation != nullptr) rotation->turn_if_full(fd_);
    lock.lock();
    bytes_ -= bytes.size();
    if (on_room_ && bytes_ < kFullBytes) std::exchange(on_room_, nullptr)();
    changed_.notify_all();
  }
}

}  // namespace fleet::io
