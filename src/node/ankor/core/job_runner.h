#pragma once

#include <functional>

#include "base/level.h"
#include "wire/node.h"

namespace fleet::node::ankor {

// What the operator's commands are for.
enum class JobKind : uint8_t { install, read_version, read_latest, pull_image, pull_programs };
inline constexpr std::array<std::string_view, 5> kJobKinds = {"install", "version", "latest", "image", "programs"};

// One run of such a command.
struct Job {
  JobKind kind;
  std::string id;
  std::string argument;  // An install's mode, or an image.
  bool is_automatic = false;
};

// What the rules of a node's upkeep need of the machine. No callback comes from inside a call.
class JobRunner {
 public:
  struct Outcome {
    std::string problem;  // Empty if it went well.
    bool was_seen = true;
    std::vector<std::string> last_lines;
  };
  using Done = std::function<void(const Outcome&)>;

  virtual ~JobRunner() = default;

  virtual bool can(JobKind kind) const = 0;
  virtual bool allows(JobKind kind, const std::string& image) const = 0;
  virtual void run(const Job& job, Done done) = 0;
  // Follows a job whose end an earlier run of the node did not see.
  virtual std::optional<Job> resume(JobKind kind, Done done) = 0;
  virtual std::string last_line(const Job& job) const = 0;

  virtual Result<> save(const Json& images) = 0;
  // These two act on the programs that `job` has pulled.
  virtual bool are_our_programs(const std::string& job) const = 0;
  virtual void try_programs(const std::string& job) = 0;  // Ends this run of the node.
};

}  // namespace fleet::node::ankor
