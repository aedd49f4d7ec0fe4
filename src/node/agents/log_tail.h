#pragma once

#include <functional>

#include "base/json.h"
#include "io/fd.h"
#include "process/launch_folder.h"
#include "process/line_splitter.h"

namespace fleet::node {

// A log that a controller may watch.
struct LogSource {
  Json name;  // As the protocol has it.
  process::LaunchFolder folder;
  bool has_ended;
};

// Follows the log that an agent writes, and turns over, by itself.
class LogTail {
 public:
  // It begins with the last `history_bytes`.
  LogTail(process::LaunchFolder folder, size_t history_bytes)
      : folder_(std::move(folder)), history_bytes_(history_bytes) {}

  void read(const std::function<void(std::string_view line)>& on_line);    // The new lines, or the last of a flood.
  void finish(const std::function<void(std::string_view line)>& on_line);  // Also a last, unfinished line.

  const process::LaunchFolder& folder() const { return folder_; }

 private:
  void read_from(const io::Fd& file, size_t most, const std::function<void(std::string_view)>& on_line);

  process::LaunchFolder folder_;
  size_t history_bytes_;
  io::Fd file_;
  process::LineSplitter lines_;
  bool in_cut_line_ = false;
};

std::vector<std::string> last_lines(const process::LaunchFolder& folder, size_t count);
std::string last_output_line(const process::LaunchFolder& folder);  // A carriage return also ends a line.

}  // namespace fleet::node
