#include "base/difference.h"

#include <algorithm>

#include "base/text.h"

namespace fleet {

namespace {

using Leaves = std::map<std::string, std::pair<Json, Json>>;

bool is_branch(const Json& value) {
  return value.as<Json::Object>() != nullptr || std::ranges::any_of(value.items(), is_branch);
}

bool has_text(const Json& value) {
  return value.as<std::string>() != nullptr || std::ranges::any_of(value.items(), has_text);
}

// A list of plain values is one value, and an empty one is none.
void gather(const Json& value, const std::string& path, Json std::pair<Json, Json>::* side, Leaves& leaves) {
  if (!is_branch(value)) {
    if (!value.is_null() && value != Json::array()) leaves[path].*side = value;
    return;
  }
  const std::string prefix = path.empty() ? "" : path + ".";
  for (const auto& [key, member] : value.members()) gather(member, prefix + key, side, leaves);
  for (size_t index = 0; const Json& item : value.items()) gather(item, cat(prefix, index++), side, leaves);
}

std::string cut_short(const std::string& text) { return printable(text, Colours::remove, Difference::kMaxCharacters); }

Json as_shown(const Json& value, bool may_show) {
  if (!may_show && has_text(value)) return Difference::kHidden;
  if (const auto* text = value.as<std::string>()) return cut_short(*text);
  const std::string written = value.dump();
  return written.size() > Difference::kMaxCharacters ? Json(cut_short(written)) : value;
}

}  // namespace

Difference Difference::between(const Json& before, const Json& after, const MayShow& may_show) {
  Leaves leaves;
  gather(before, "", &std::pair<Json, Json>::first, leaves);
  gather(after, "", &std::pair<Json, Json>::second, leaves);
  Difference difference;
  for (const auto& [path, values] : leaves) {
    if (values.first == values.second) continue;
    if (difference.after.members().size() == kMaxPaths) break;
    difference.before.set(cut_short(path), as_shown(values.first, may_show(path)));
    difference.after.set(cut_short(path), as_shown(values.second, may_show(path)));
  }
  return difference;
}

}  // namespace fleet
