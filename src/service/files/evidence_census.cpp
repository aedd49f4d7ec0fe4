#include "service/files/evidence_census.h"

#include <algorithm>

#include "base/text.h"
#include "wire/evidence.h"

namespace fleet::files {

// Any other name is not ours to remove.
void EvidenceCensus::add(const Storage::Listed& part) {
  const auto words = split(part.name, '.');
  if (words.size() < 3 || !is_sha256(words[0]) || std::ranges::count(wire::kEvidenceKinds, words[1]) == 0) return;
  File& file = by_kind_[std::string(words[1])][std::string(words[0])];
  file.parts.push_back(part.name);
  file.bytes += std::max(part.size, kLeastPartBytes);
  file.written_at = std::max(file.written_at, part.written_at);
}

std::vector<std::string> EvidenceCensus::to_remove(Time oldest, int64_t quota_bytes) const {
  struct Kind {
    std::vector<const File*> newest_first;
    int64_t bytes = 0;
  };
  std::vector<Kind> kinds;
  std::vector<std::string> names;
  int64_t total = 0;
  const auto remove_oldest = [&](Kind& kind) {
    const File& file = *kind.newest_first.back();
    kind.newest_first.pop_back();
    kind.bytes -= file.bytes;
    total -= file.bytes;
    names.insert(names.end(), file.parts.begin(), file.parts.end());
  };
  for (const auto& [name, files] : by_kind_) {
    Kind& kind = kinds.emplace_back();
    for (const auto& [id, file] : files) {
      kind.newest_first.push_back(&file);
      kind.bytes += file.bytes;
    }
    total += kind.bytes;
    std::ranges::sort(kind.newest_first, std::greater(), &File::written_at);
    while (!kind.newest_first.empty() && kind.newest_first.back()->written_at < oldest) remove_oldest(kind);
  }
  while (total > quota_bytes) remove_oldest(*std::ranges::max_element(kinds, {}, &Kind::bytes));
  return names;
}

}  // namespace fleet::files
