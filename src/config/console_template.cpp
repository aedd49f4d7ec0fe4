#include "config/console_template.h"

#include <algorithm>
#include <functional>

#include "base/text.h"

namespace fleet::config {

namespace {

using Filler = std::function<Result<std::string>(std::string_view path)>;

// Braces around anything else, such as JSON, stay as they are.
Result<std::string> fill_places(std::string_view rest, const Filler& value_of) {
  std::string filled;
  for (size_t open = 0; (open = rest.find('{')) != std::string_view::npos;) {
    const size_t close = rest.find('}', open);
    const std::string_view path = close == std::string_view::npos ? "" : rest.substr(open + 1, close - open - 1);
    const bool is_a_place = is_word(path, "_.-", 1, SIZE_MAX);
    Result<std::string> value = is_a_place ? value_of(path) : std::string("{");
    if (!value) return value;
    filled += cat(rest.substr(0, open), *value);
    rest.remove_prefix((is_a_place ? close : open) + 1);
  }
  return filled.append(rest);
}

const Json& value_at(const Json& match, std::string_view path) {
  const Json* value = &match;
  for (const std::string_view key : split(path, '.')) {
    const int64_t index = parse_integer(key).value_or(-1);
    value = index >= 0 && index < std::ssize(value->items()) ? &value->items()[index] : &(*value)[key];
  }
  return *value;
}

// Between them, consoles end a command at these, quote or expand with them, or begin a comment.
bool is_inert(std::string_view value) {
  constexpr size_t kMaxLength = 256;
  return printable(value, Colours::remove, kMaxLength) == value &&
         value.find_first_of(";\"'`\\$#&|<>(){}\t") == std::string_view::npos &&
         value.find("//") == std::string_view::npos && value.find("/*") == std::string_view::npos;
}

}  // namespace

Result<> check_console_template(std::string_view command, const std::vector<std::string>& places) {
  const auto filled = fill_places(trim(command), [&](std::string_view path) -> Result<std::string> {
    const size_t dot = path.find('.');
    const std::string name = dot == std::string_view::npos ? std::string(path) : cat(path.substr(0, dot), ".KEY");
    if (std::ranges::count(places, name) > 0) return std::string("\n");
    return Error{cat("has {", path, "}, but knows only {", join({places.begin(), places.end() - 1}, "}, {"), "} and {",
                     places.back(), "}")};
  });
  if (!filled) return filled.error();
  return filled->find('\n') < filled->find(' ') ? Error{"must not let a match choose the command's name"} : Result<>();
}

Result<std::string> fill_console_template(std::string_view command, const Json& match) {
  return fill_places(command, [&](std::string_view path) -> Result<std::string> {
    const Json& value = value_at(match, path);
    if (value.is_null() || (value.as<std::string>() != nullptr && trim(value.text()).empty())) {
      return Error{cat("the match has no ", path)};
    }
    if (value.as<Json::Array>() != nullptr || value.as<Json::Object>() != nullptr) {
      return Error{cat(path, " is neither text nor a number")};
    }
    std::string text = value.as<std::string>() != nullptr ? value.text() : value.dump();
    if (!is_inert(text)) return Error{cat(path, " is over 256 characters, or could end the command or start another")};
    return text;
  });
}

}  // namespace fleet::config
