#pragma once

#include <set>

#include "io/fd.h"
#include "node/builds/progress.h"
#include "node/builds/trash.h"
#include "node/core/download_pace.h"
#include "wire/server_template.h"

namespace fleet::node {

// The node's unpacked builds, each in a folder that is named for its hash, and exists only once it is whole.
class Builds {
 public:
  using Done = std::function<void(const Result<>&)>;
  using MakeRoom = std::function<void(const std::string& hash, int64_t bytes, Done)>;

  Builds(io::Loop& loop, Trash& trash, std::string folder, MakeRoom make_room)
      : loop_(loop), trash_(trash), folder_(std::move(folder)), make_room_(std::move(make_room)) {}
  ~Builds();

  std::string path_of(const std::string& hash) const { return folder_ + "/" + hash; }
  void fetch(const wire::Build& build, const FileSource& source, Done done);
  bool has(const std::string& hash) const;
  bool is_fetching(const std::string& hash) const { return fetches_.contains(hash); }
  void stop_fetches(const std::function<bool(const std::string& hash)>& is_meant);  // They fail as `stopped`.

  void limit_downloads(int64_t bytes_per_second);  // For all together; 0 is no limit.
  wire::ByName<std::string> describe_fetches() const;
  std::set<std::string> slow_fetches() const;

 private:
  // One run of fleet-fetch, which dies with us. What it has downloaded by then is carried on from.
  struct Fetch {
    Done done;
    SharedProgress progress;
    pid_t pid = 0;
    io::Fd output;
    std::unique_ptr<io::FdWatch> watch;
    std::string complaint;
    bool is_stopped = false;
    bool awaits_room = false;
    Result<> room;  // The last answer to that.
    DownloadPace pace;
  };

  Result<Fetch> start(const wire::Build& build, const FileSource& source) const;
  void listen(const std::string& hash);
  void look_at_fetches();
  void made_room(const std::string& hash, const Result<>& made);
  void finish(const std::string& hash);

  io::Loop& loop_;
  Trash& trash_;
  const std::string folder_;
  const MakeRoom make_room_;
  int64_t bytes_per_second_ = 0;
  std::map<std::string, Fetch> fetches_;
  Timer looking_{loop_};
};

}  // namespace fleet::node
