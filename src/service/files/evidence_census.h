#pragma once

#include <map>

#include "service/files/storage.h"

namespace fleet::files {

// Which of an app's logs and cores are to go, from a list of their parts. It does no I/O.
class EvidenceCensus {
 public:
  static constexpr int64_t kLeastPartBytes = 32 << 10;  // A smaller one counts as this, which bounds their number.

  void add(const Storage::Listed& part);

  // The parts of those that are older than that. Past the quota, the kind that has more loses its oldest too.
  std::vector<std::string> to_remove(Time oldest, int64_t quota_bytes) const;

 private:
  struct File {
    std::vector<std::string> parts;
    int64_t bytes = 0;
    Time written_at;
  };

  std::map<std::string, std::map<std::string, File>> by_kind_;
};

}  // namespace fleet::files
