#pragma once

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#include <algorithm>
#include <csignal>
#include <cstdint>
#include <optional>
#include <string>
#include <tuple>

#include "base/text.h"
#include "io/fd.h"
#include "io/file_identity.h"

namespace fleet::process {

// What a node and an agent that it has started leave for each other. It is files, so that either may die at any time.
class LaunchFolder {
 public:
  static constexpr size_t kLogBytes = 4 << 20;                                     // For each of its two log files.
  static constexpr const char* kEnvironmentVariable = "FLEET_LAUNCH_ENVIRONMENT";  // Names a folder that has one.

  // Has the agent read the folder now, and not at its next tick. A wrapper or an older agent ignores it.
  static constexpr int kNewsSignal = SIGURG;

  explicit LaunchFolder(std::string path) : path_(std::move(path)) {}

  const std::string& path() const { return path_; }
  std::string name() const { return path_.substr(path_.rfind('/') + 1); }
  std::string id() const { return name().substr(0, name().find('.')); }
  std::string data() const { return path_ + "/data"; }  // The game's.
  std::string log() const { return path_ + "/log"; }
  std::string older_log() const { return log() + ".1"; }

  std::string reports() const { return path_ + "/reports"; }  // Of matches, for as long as Discovery has not kept them.
  std::string results() const { return path_ + "/results"; }  // Of matches that run, in case their agent is killed.
  std::string start_file() const { return path_ + "/start.json"; }  // What the node starts a finisher from.

  // A spool of matches' logs and cores, which is there only while Discovery may lack some of them.
  std::string evidence() const { return path_ + "/evidence"; }

  // The agent's variables, each ended by a NUL, until it has read them. The file is written in place and never shrinks,
  // so that a finisher can be started on a full disk.
  Result<> write_environment(std::string entries) const {
    const std::string path = path_ + "/environment";
    const io::Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR));
    struct stat facts{};
    if (file && fstat(file.get(), &facts) == 0) entries.resize(std::max<size_t>(entries.size(), facts.st_size));
    return file && io::write_all(file.get(), entries) ? Result<>() : io::system_error("cannot write ", path);
  }
  Result<std::string> take_environment() const {
    constexpr size_t kMaxBytes = 16 << 20;
    auto entries = io::read_file(path_ + "/environment", kMaxBytes);
    if (!entries) return entries;
    std::ignore = write_environment("");
    if (entries->starts_with('\0')) return Error{"the node has given up this launch"};
    return entries;
  }

  // The agent's real user. A root node keeps the folder, and gives it the group of that number.
  std::optional<uid_t> agents_user() const {
    struct stat facts{};
    if (stat(path_.c_str(), &facts) != 0) return std::nullopt;
    return facts.st_uid != 0 ? facts.st_uid : facts.st_gid;
  }
  void give_to_agent(const std::string& file) const {
    if (geteuid() == 0) std::ignore = lchown(file.c_str(), agents_user().value_or(0), -1);
  }

  // Every file in it is reached through these, since none is the game's to open.
  static Result<std::string> read_file(const std::string& path, size_t max_bytes = io::kMaxFileBytes) {
    const auto identity = io::FileIdentity::own();
    return io::read_file(path, max_bytes);
  }
  static Result<> replace_file(const std::string& path, std::string_view bytes) {
    const auto identity = io::FileIdentity::own();
    return io::replace_file(path, bytes);
  }
  static void remove_file(const std::string& path) {
    const auto identity = io::FileIdentity::own();
    unlink(path.c_str());
  }

  // An empty file that says something by being there. A full disk can keep one from being raised, but never from being
  // lowered, so each is named for the side on which it is safe to err.
  class Flag {
   public:
    explicit Flag(std::string path) : path_(std::move(path)) {}

    Result<> raise() const { return replace_file(path_, ""); }
    void lower() const { remove_file(path_); }
    bool is_raised() const { return access(path_.c_str(), F_OK) == 0; }

    void touch() const {
      const auto identity = io::FileIdentity::own();
      utimensat(AT_FDCWD, path_.c_str(), nullptr, 0);
    }
    std::optional<Time> touched_at() const {
      struct stat facts{};
      if (stat(path_.c_str(), &facts) != 0) return std::nullopt;
      return Time(Seconds(facts.st_mtim.tv_sec));
    }

   private:
    std::string path_;
  };

  // The node asks the agent to, once it is not in use. Not a signal, which would end a wrapper between the two.
  Flag leave() const { return Flag(path_ + "/leave"); }
  // The server is not in use. An agent that is leaving touches it on each tick, to show that it is not frozen.
  Flag idle() const { return Flag(path_ + "/idle"); }
  // Match files may lie in the game's folder, and may wait in the spool. An agent with no target raises neither.
  Flag unspooled() const { return Flag(path_ + "/unspooled"); }
  Flag unsent() const { return Flag(path_ + "/unsent"); }

  // When a server that is to leave must have gone, by the wall clock. kNever if it has all the time that it needs, and
  // nothing if that cannot be read.
  std::optional<Time> deadline() const {
    if (!Flag(path_ + "/deadline").is_raised()) return kNever;
    const auto milliseconds = parse_integer(read("deadline"));
    return milliseconds ? std::optional(Time(Millis(*milliseconds))) : std::nullopt;
  }
  void write_deadline(Time deadline) const {
    remove_file(path_ + "/deadline");  // On a full disk, none is better than an earlier one.
    if (deadline == kNever) return;
    write("deadline", cat(epoch_ms(deadline)));
    give_to_agent(path_ + "/deadline");
  }

  bool can_be_finished() const { return Flag(start_file()).is_raised(); }
  bool has_work_left() const {
    const std::array left = {unsent(), Flag(reports()), Flag(results()), Flag(evidence())};
    return can_be_finished() && std::ranges::any_of(left, &Flag::is_raised);
  }

  // The match to which the files in the game's folder belong.
  Result<> write_last_match(const std::string& id) const {
    remove_file(path_ + "/match");  // No match is better than the wrong one.
    return replace_file(path_ + "/match", id);
  }
  std::string last_match() const { return read("match"); }

  // The mark of all that an agent starts, by which its node finds them if the agent is killed. It is their limit of
  // file locks: Linux has not enforced that since 2.4, and it outlasts a new session, user or environment.
  uint64_t mark() const {
    uint64_t hash = 0xcbf29ce484222325;  // FNV-1a, since every release must come to the same number.
    for (const char byte : path_) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
    return (hash >> 2) | (uint64_t{1} << 62);
  }
  void mark_this_process() const {
    rlimit limit{};
    if (getrlimit(RLIMIT_LOCKS, &limit) != 0) return;
    limit.rlim_cur = mark();
    setrlimit(RLIMIT_LOCKS, &limit);
  }

  void forget_exit() const { remove_file(path_ + "/exit"); }
  void write_exit(int status) const { write("exit", cat(status)); }
  std::optional<int> exit() const { return std::optional<int>(parse_integer(read("exit"))); }

  // How the game of an agent with --once has ended.
  struct GameEnd {
    std::string reason;
    std::optional<int> code;
  };
  void write_game_end(const GameEnd& end) const {
    write("game-end", cat(end.reason, " ", end.code ? cat(*end.code) : ""));
  }
  std::optional<GameEnd> game_end() const {
    const auto words = read_pair("game-end");
    if (!words) return std::nullopt;
    return GameEnd{words->first, std::optional<int>(parse_integer(words->second))};
  }

  // Where such an agent finds its node, which may listen elsewhere after a restart.
  struct NodeEndpoint {
    uint16_t port;
    std::string key;
  };
  void write_node_endpoint(const NodeEndpoint& endpoint) const {
    write("door", cat(endpoint.port, " ", endpoint.key));
    give_to_agent(path_ + "/door");
  }
  std::optional<NodeEndpoint> node_endpoint() const {
    const auto words = read_pair("door");
    if (!words) return std::nullopt;
    return NodeEndpoint{static_cast<uint16_t>(parse_integer(words->first).value_or(0)), words->second};
  }

 private:
  void write(const char* file, std::string_view text) const { std::ignore = replace_file(cat(path_, "/", file), text); }

  std::string read(const char* file) const {
    const auto text = read_file(cat(path_, "/", file));
    return text ? *text : "";
  }

  std::optional<std::pair<std::string, std::string>> read_pair(const char* file) const {
    const std::string text = read(file);
    const size_t space = text.find(' ');
    if (space == std::string::npos) return std::nullopt;
    return std::pair(text.substr(0, space), text.substr(space + 1));
  }

  std::string path_;
};

}  // namespace fleet::process
