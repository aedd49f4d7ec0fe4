#include "base/route.h"

#include <algorithm>

#include "base/text.h"

namespace fleet {
namespace {

std::string_view take_segment(std::string_view& path) {
  const std::string_view segment = path.substr(1, path.find('/', 1) - 1);
  path.remove_prefix(segment.size() + 1);
  return segment;
}

std::string decode_form(std::string_view encoded) {
  std::string text(encoded);
  std::ranges::replace(text, '+', ' ');
  return percent_decode(text);
}

}  // namespace

std::optional<std::vector<std::string>> match_route(std::string_view pattern, std::string_view target) {
  std::string_view path = target.substr(0, target.find('?'));
  std::vector<std::string> values;
  while (!pattern.empty() && path.starts_with('/')) {
    const std::string_view wanted = take_segment(pattern);
    const std::string_view found = take_segment(path);
    if (wanted == found && !wanted.starts_with('{')) continue;
    std::string segment = percent_decode(found);
    if (!wanted.starts_with('{')) {
      if (segment != wanted) return std::nullopt;
      continue;
    }
    const std::string_view ending = wanted.substr(wanted.find('}') + 1);
    if (segment.size() <= ending.size() || !segment.ends_with(ending)) return std::nullopt;
    segment.resize(segment.size() - ending.size());
    values.push_back(std::move(segment));
  }
  if (!pattern.empty() || !path.empty()) return std::nullopt;
  return values;
}

Query parse_query(std::string_view target) {
  Query query;
  const size_t start = target.find('?');
  if (start == std::string_view::npos) return query;
  for (const std::string_view pair : split(target.substr(start + 1), '&')) {
    const size_t equals = std::min(pair.find('='), pair.size());
    if (equals == 0) continue;
    query.emplace_back(decode_form(pair.substr(0, equals)),
                       decode_form(pair.substr(std::min(equals + 1, pair.size()))));
  }
  return query;
}

}  // namespace fleet
