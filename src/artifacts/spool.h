#pragma once

#include <functional>
#include <map>
#include <string>

#include "base/json.h"
#include "io/folder.h"

namespace fleet::artifacts {

struct Artifact {
  std::string id;    // Sorts by age.
  std::string name;  // Its path under the game's root.
  ServerId server;
  AllocationId allocation;
  Time spooled_at;
  uint64_t size = 0;
  bool rejected = false;  // The target will never take it.
  Time modified_at;
};

// Files on their way out. Each is ID.data, described by ID.json, which is written first and removed last:
// whenever the agent is killed, a file is in the game's folder or whole in here. docs/match-files.md has the format.
class Spool {
 public:
  static constexpr int kFormat = 1;

  static Result<Spool> open(const std::string& path);  // For one agent at a time.

  // Moves a file in, and fills in the artifact's id.
  Result<> take(const io::Folder& from, const std::string& file_name, Artifact& artifact);
  // The same for a new file, to which `fill` writes the artifact's size. An empty one can be written bit by bit.
  Result<> add(Artifact& artifact, const std::function<bool(int fd)>& fill = [](int) { return true; });
  Result<> append(const std::string& id, std::string_view bytes, io::Lasts lasts);  // All or nothing.
  void ignore_bytes_past(const std::string& id, uint64_t size);  // For what a crash left of an append.

  Result<> mark_rejected(const std::string& id);
  void remove(const std::string& id);
  Result<io::Fd> read(const std::string& id) const;
  Result<std::string> contents(const std::string& id) const;

  const std::map<std::string, Artifact>& artifacts() const { return artifacts_; }
  uint64_t bytes() const { return bytes_; }

 private:
  explicit Spool(io::Folder folder) : folder_(std::move(folder)) {}

  Result<> load(const io::Entry& data);
  Result<> register_artifact(Artifact& artifact);
  Result<> describe(const Artifact& artifact) const;
  Result<> write_whole(const std::string& name, const std::function<bool(int fd)>& fill) const;

  io::Folder folder_;
  std::map<std::string, Artifact> artifacts_;
  uint64_t bytes_ = 0;
  int64_t last_id_ = 0;
};

}  // namespace fleet::artifacts
