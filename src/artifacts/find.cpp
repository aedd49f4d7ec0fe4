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

struct Search {
  const Found& found;
  struct statx avoid;

  bool is_avoided(const io::Entry& entry) const {
    return entry.facts.stx_ino == avoid.stx_ino && entry.facts.stx_dev_major == avoid.stx_dev_major &&
           entry.facts.stx_dev_minor == avoid.stx_dev_minor;
  }

  Result<> visit(const io::Folder& folder, const std::string& prefix, const Remainders& patterns, int depth) const {
    auto entries = folder.list();
    if (!entries) return entries.error();
    std::ranges::stable_sort(*entries, {}, [](const io::Entry& one) {
      return std::pair{one.facts.stx_mtime.tv_sec, one.facts.stx_mtime.tv_nsec};
    });
    for (const io::Entry& entry : *entries) {
      Remainders next;
      for (const std::string_view pattern : patterns) match_name(pattern, entry.name, next);
      Result<> outcome;
      if (entry.type() == S_IFREG && next.contains("")) {
        outcome = found(folder, entry, prefix + entry.name);
      } else if (entry.is_folder() && !next.empty() && !is_avoided(entry) && depth < kMaxSearchDepth) {
        const auto child = folder.child(entry.name);
        outcome = child ? visit(*child, cat(prefix, entry.name, "/"), next, depth + 1) : child.error();
      }
      if (!outcome) return outcome;
    }
    return {};
  }
};

}  // namespace

Result<> find_files(const io::Folder& root, const std::vector<std::string>& patterns, const io::Folder& avoid,
                    const Found& found) {
  const auto avoided = avoid.find("");
  if (!avoided) return avoided.error();
  return Search{found, avoided->value_or(io::Entry()).facts}.visit(root, "", {patterns.begin(), patterns.end()}, 0);
}

}  // namespace fleet::artifacts
