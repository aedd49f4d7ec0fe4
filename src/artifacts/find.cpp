#include "artifacts/find.h"

#include <fnmatch.h>
#include <algorithm>
#include <set>

#include "base/text.h"

namespace fleet::artifacts {

namespace {

// What is left of each pattern that could still match. "" has matched, and takes all below.
using Remainders = std::set<std::string_view>;

void match_name(std::string_view pattern, const std::string& name, Remainders& next) {
  const std::string head(pattern.substr(0, pattern.find('/')));
  const std::string_view tail = pattern.substr(std::min(pattern.size(), head.size() + 1));
  if (head.empty() || head == "**") {
    next.insert(pattern);
    if (!head.empty()) match_name(tail, name, next);
  } else if (fnmatch(head.c_str(), name.c_str(), 0) == 0) {
    next.insert(tail);
  }
}

Result<> visit(const Search& search, const io::Folder& folder, const std::string& prefix, const Remainders& patterns,
               int depth) {
  auto entries = folder.list();
  if (!entries) return entries.error();
  std::ranges::stable_sort(*entries, {}, [](const io::Entry& one) {
    return std::pair{one.facts.stx_mtime.tv_sec, one.facts.stx_mtime.tv_nsec};
  });
  for (const io::Entry& entry : *entries) {
    if (search.avoided.contains(Inode::of(entry.facts))) continue;
    Remainders next;
    for (const std::string_view pattern : patterns) match_name(pattern, entry.name, next);
    const std::string path = prefix + entry.name;
    Result<> outcome;
    if (entry.type() == S_IFREG && next.contains("")) {
      outcome = search.found(folder, entry, path);
    } else if (entry.is_folder() && !next.empty() && depth < kMaxSearchDepth) {
      const auto child = folder.child(entry.name);
      outcome = child ? visit(search, *child, path + "/", next, depth + 1) : child.error();
    }
    if (!outcome && !search.may_pass_over(path, outcome.error())) return outcome;
  }
  return {};
}

}  // namespace

Result<> find_files(const io::Folder& root, const Search& search) {
  return visit(search, root, "", {search.patterns.begin(), search.patterns.end()}, 0);
}

}  // namespace fleet::artifacts
