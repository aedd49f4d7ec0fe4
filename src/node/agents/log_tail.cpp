#include "node/agents/log_tail.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

namespace fleet::node {

namespace {

io::Fd open_log(const std::string& path) {
  return io::Fd(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
}

struct stat facts_of(const io::Fd& file) {
  struct stat facts{};
  fstat(file.get(), &facts);
  return facts;
}

}  // namespace

void LogTail::read_from(const io::Fd& file, size_t most, const std::function<void(std::string_view)>& on_line) {
  const off_t end = facts_of(file).st_size;
  const off_t at = lseek(file.get(), 0, SEEK_CUR);
  if (!file || at >= end) return;
  const off_t from = std::max(at, end - static_cast<off_t>(most));
  if (from > at) {
    lines_ = {};
    in_cut_line_ = true;
  }
  std::string bytes(end - from, '\0');
  lseek(file.get(), from, SEEK_SET);
  bytes.resize(std::max<ssize_t>(::read(file.get(), bytes.data(), bytes.size()), 0));
  lines_.feed(bytes, [&](std::string_view line) {
    if (!in_cut_line_) on_line(line);
    in_cut_line_ = false;
  });
}

void LogTail::read(const std::function<void(std::string_view)>& on_line) {
  io::Fd newest = open_log(folder_.log());
  if (newest && (!file_ || facts_of(newest).st_ino != facts_of(file_).st_ino)) {
    const auto in_newest = static_cast<size_t>(facts_of(newest).st_size);
    if (!file_) file_ = open_log(folder_.older_log());
    read_from(file_, history_bytes_ - std::min(in_newest, history_bytes_), on_line);
    file_ = std::move(newest);
  }
  read_from(file_, history_bytes_, on_line);
}

void LogTail::finish(const std::function<void(std::string_view)>& on_line) {
  read(on_line);
  if (!in_cut_line_) lines_.finish(on_line);
}

std::vector<std::string> last_lines(const process::LaunchFolder& folder, size_t count) {
  constexpr size_t kBytes = 16 << 10;
  constexpr size_t kMaxCharacters = 300;
  std::vector<std::string> lines;
  LogTail(folder, kBytes).finish([&](std::string_view line) {
    lines.push_back(printable(line, Colours::remove, kMaxCharacters));
  });
  if (lines.size() > count) lines.erase(lines.begin(), lines.end() - static_cast<ptrdiff_t>(count));
  return lines;
}

std::string last_output_line(const process::LaunchFolder& folder) {
  const io::Fd file = open_log(folder.log());
  std::string end(2048, '\0');
  const off_t from = std::max<off_t>(facts_of(file).st_size - std::ssize(end), 0);
  end.resize(std::max<ssize_t>(pread(file.get(), end.data(), end.size(), from), 0));
  const std::string_view text = trim(end);
  return printable(text.substr(text.find_last_of("\r\n") + 1));
}

}  // namespace fleet::node
