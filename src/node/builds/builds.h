#pragma once

#include <set>

#include "node/builds/bin.h"
#include "node/builds/progress.h"
#include "wire/recipe.h"

namespace fleet::node {

// The node's unpacked builds, each in a folder that is named for its hash, and exists only once it is whole.
class Builds {
 public:
  Builds(io::Loop& loop, Bin& bin, std::string folder) : loop_(loop), bin_(bin), folder_(std::move(folder)) {}

  std::string path_of(const std::string& hash) const { return folder_ + "/" + hash; }
  void fetch(const wire::Build& build, std::function<void(const Result<>&)> done);
  void keep_only(const std::set<std::string>& hashes);

  void limit_downloads(int64_t bytes_per_second);  // For all together; 0 is no limit.
  wire::ByName<std::string> describe_fetches() const;

 private:
  struct Fetch {
    ~Fetch() { progress.cancelled = true; }
    Progress progress;
    io::Worker worker;
  };

  Result<> install(const wire::Build& build, Progress& progress) const;

  io::Loop& loop_;
  Bin& bin_;
  const std::string folder_;
  int64_t bytes_per_second_ = 0;
  std::map<std::string, Fetch> fetches_;
};

}  // namespace fleet::node
