#pragma once

#include <optional>
#include <string>

namespace fleet::process {

// All that passes between a node and an agent that it has started. It is files, so that either may die at any time.
class LaunchFolder {
 public:
  static constexpr size_t kLogBytes = 4 << 20;  // For each of its two log files.

  explicit LaunchFolder(std::string path) : path_(std::move(path)) {}

  const std::string& path() const { return path_; }
  std::string log() const { return path_ + "/log"; }
  std::string older_log() const { return log() + ".1"; }

  // Once it is not in use. Not a signal, which would end a wrapper that stands between the two.
  void ask_to_leave() const;
  bool is_asked_to_leave() const;

  void write_exit(int status) const;
  std::optional<int> exit() const;

 private:
  std::string path_;
};

}  // namespace fleet::process
