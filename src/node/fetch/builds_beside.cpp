#include <algorithm>

#include "node/fetch/fetch.h"

namespace fleet::node {

std::vector<std::string> builds_beside(const std::string& draft, const char* name) {
  namespace fs = std::filesystem;
  std::multimap<fs::file_time_type, std::string, std::greater<>> by_time;
  std::error_code error;
  for (fs::directory_iterator entry(fs::path(draft).parent_path(), error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code absent;
    const auto time = fs::last_write_time(entry->path().native() + name, absent);
    if (!absent && is_sha256(entry->path().filename().native())) by_time.emplace(time, entry->path());
  }
  std::vector<std::string> builds;
  for (const auto& [time, path] : by_time) builds.push_back(path);
  return builds;
}

}  // namespace fleet::node
