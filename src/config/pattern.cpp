#include "config/pattern.h"

#include <re2/re2.h>

#include "base/text.h"

namespace fleet::config {

Pattern::Pattern(std::string_view text) : compiled_(std::make_shared<RE2>(cat("(?m)", text), RE2::Quiet)) {}

const std::string& Pattern::problem() const { return compiled_->error(); }
bool Pattern::has_group() const { return compiled_->NumberOfCapturingGroups() > 0; }
bool Pattern::found_in(std::string_view text) const { return RE2::PartialMatch(text, *compiled_); }

std::optional<std::string_view> Pattern::first_group(std::string_view text) const {
  re2::StringPiece group;
  if (!RE2::PartialMatch(text, *compiled_, &group)) return std::nullopt;
  return std::string_view(group.data(), group.size());
}

}  // namespace fleet::config
