#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace fleet::process {

// What a node and an agent that it has started leave for each other. It is files, so that either may die at any time.
class LaunchFolder {
 public:
  static constexpr size_t kLogBytes = 4 << 20;  // For each of its two log files.

  explicit LaunchFolder(std::string path) : path_(std::move(path)) {}

  const std::string& path() const { return path_; }
  std::string name() const { return path_.substr(path_.rfind('/') + 1); }
  std::string id() const { return name().substr(0, name().find('.')); }
  std::string log() const { return path_ + "/log"; }
  std::string older_log() const { return log() + ".1"; }

  // Once it is not in use. Not a signal, which would end a wrapper that stands between the two.
  void ask_to_leave() const;
  bool is_asked_to_leave() const;

  void write_exit(int status) const;
  std::optional<int> exit() const;

  // How the game of an agent with --once has ended.
  struct GameEnd {
    std::string reason;
    std::optional<int> code;
  };
  void write_game_end(const GameEnd& end) const;
  std::optional<GameEnd> game_end() const;

  // Where such an agent finds its node, which may listen elsewhere after a restart.
  struct NodeEndpoint {
    uint16_t port;
    std::string key;
  };
  void write_node_endpoint(const NodeEndpoint& node_endpoint) const;
  std::optional<NodeEndpoint> node_endpoint() const;

 private:
  std::optional<std::pair<std::string, std::string>> read_pair(const char* file) const;

  std::string path_;
};

}  // namespace fleet::process
