#include "evidence/log_ring.h"

#include <fcntl.h>
#include <unistd.h>
#include <cstdlib>

namespace fleet::evidence {

bool LogRing::write(uint64_t place, std::string_view bytes) {
  if (!file_) {
    std::string path = folder_ + "/fleet-log-XXXXXX";
    file_ = io::Fd(mkostemp(path.data(), O_CLOEXEC));
    if (!file_) return false;
    unlink(path.c_str());
  }
  while (!bytes.empty()) {
    const uint64_t offset = (place - origin_) % capacity_;
    const ssize_t count =
        pwrite(file_.get(), bytes.data(), std::min(bytes.size(), capacity_ - offset), static_cast<off_t>(offset));
    if (count <= 0) return false;
    bytes.remove_prefix(count);
    place += count;
  }
  return true;
}

void LogRing::append(std::string_view bytes) {
  if (!write(std::exchange(end_, end_ + bytes.size()), bytes)) clear();
}

void LogRing::clear() {
  file_ = {};
  origin_ = end_;
}

std::string LogRing::read(uint64_t place) const {
  constexpr uint64_t kPieceBytes = 64 << 10;
  const uint64_t offset = (place - origin_) % capacity_;
  std::string piece(std::min({kPieceBytes, end_ - place, capacity_ - offset}), '\0');
  piece.resize(std::max<ssize_t>(pread(file_.get(), piece.data(), piece.size(), static_cast<off_t>(offset)), 0));
  return piece;
}

uint64_t LogRing::first_whole_line(uint64_t from) const {
  from = std::max(from, origin_);
  if (end_ - from <= capacity_) return from;
  for (uint64_t place = end_ - capacity_; place < end_;) {
    const std::string piece = read(place);
    if (piece.empty()) break;
    if (const size_t line_end = piece.find('\n'); line_end != std::string::npos) return place + line_end + 1;
    place += piece.size();
  }
  return end_;
}

bool LogRing::copy(uint64_t from, int to) const {
  while (from < end_) {
    const std::string piece = read(from);
    if (piece.empty() || !io::write_all(to, piece)) return false;
    from += piece.size();
  }
  return true;
}

}  // namespace fleet::evidence
