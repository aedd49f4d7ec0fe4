#pragma once

#include <string>
#include <string_view>

namespace fleet::process {

// Finds the lines in output that arrives in pieces. The rest of an overlong line is dropped.
class LineSplitter {
 public:
  static constexpr size_t kMaxLineBytes = 8000;

  void feed(std::string_view bytes, const auto& on_line) {
    for (size_t end = 0; (end = bytes.find('\n')) != std::string_view::npos; bytes.remove_prefix(end + 1)) {
      if (partial_.empty()) {
        emit(bytes.substr(0, std::min(end, kMaxLineBytes)), on_line);
      } else {
        keep(bytes.substr(0, end));
        finish(on_line);
      }
    }
    keep(bytes);
  }

  void finish(const auto& on_line) {
    if (!partial_.empty()) emit(partial_, on_line);
    partial_.clear();
  }

 private:
  static void emit(std::string_view line, const auto& on_line) {
    on_line(line.ends_with('\r') ? line.substr(0, line.size() - 1) : line);
  }

  void keep(std::string_view bytes) { partial_ += bytes.substr(0, kMaxLineBytes - partial_.size()); }

  std::string partial_;
};

}  // namespace fleet::process
