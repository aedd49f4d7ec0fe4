#include "config/pattern.h"

#include <re2/re2.h>

#include "base/text.h"

namespace fleet::config {

Pattern::Pattern(std::string_view text) : compiled_(std::make_shared<RE2>(cat("(?m)", text), RE2::Quiet)) {}

Pattern Pattern::literal_in_any_case(std::string_view text) { return Pattern("(?i)" + RE2::QuoteMeta(text)); }

const std::string& Pattern::problem() const { return compiled_->error(); }
bool Pattern::has_group() const { return compiled_->NumberOfCapturingGroups() > 0; }
bool Pattern::found_in(std::string_view text) const { return RE2::PartialMatch(text, *compiled_); }

std::optional<std::string_view> Pattern::named_group(const std::string& name, std::string_view text) const {
  const auto& numbers = compiled_->NamedCapturingGroups();
  const auto found = numbers.find(name);
  return found == numbers.end() ? std::nullopt : group(found->second, text);
}

std::optional<std::string_view> Pattern::group(int number, std::string_view text) const {
  std::vector<re2::StringPiece> groups(number + 1);
  const bool matched = compiled_->Match(text, 0, text.size(), RE2::UNANCHORED, groups.data(), number + 1);
  if (!matched || groups.back().data() == nullptr) return std::nullopt;
  return std::string_view(groups.back().data(), groups.back().size());
}

}  // namespace fleet::config
