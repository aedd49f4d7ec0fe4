#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace re2 {
class RE2;
}

namespace fleet::config {

// An operator's regular expression: RE2, so matching takes linear time whatever a player types. ^ and $ match at
// each line.
class Pattern {
 public:
  explicit Pattern(std::string_view text);
  static Pattern literal_in_any_case(std::string_view text);

  const std::string& problem() const;  // Empty if it compiled.
  bool has_group() const;
  bool found_in(std::string_view text) const;
  // Nothing if the group took no part in a match.
  std::optional<std::string_view> first_group(std::string_view text) const { return group(1, text); }
  std::optional<std::string_view> named_group(const std::string& name, std::string_view text) const;

 private:
  std::optional<std::string_view> group(int number, std::string_view text) const;

  std::shared_ptr<const re2::RE2> compiled_;
};

// For a setting, which may be unset.
inline bool lacks_group(std::string_view pattern) { return !pattern.empty() && !Pattern(pattern).has_group(); }

}  // namespace fleet::config
