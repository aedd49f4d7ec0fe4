#include "config/section.h"

#include "base/text.h"
#include "config/pattern.h"

namespace fleet::config {
namespace {

constexpr size_t kMaxPaths = 32;
constexpr size_t kMaxPathLength = 255;

std::string read_line(const Field& field) {
  std::string line = field.text(0, kMaxTextLength);
  if (line.find_first_of(std::string_view("\r\n\0", 3)) != std::string::npos) field.fail("must be a single line");
  return line;
}

std::string read_relative_path(const Field& field) {
  const std::string path = field.text(1, kMaxPathLength);
  if (path.starts_with('/')) field.fail("must be relative to the game root, with no leading slash");
  if (path.find('\\') != std::string::npos) field.fail("must not hold a backslash; separate folders with /");
  if (path.size() > 1 && path[1] == ':') field.fail("must not start with a drive letter");
  if (path.find("..") != std::string::npos) field.fail("must not hold \"..\"");
  if (path.find('\0') != std::string::npos) field.fail("must not hold a NUL character");
  std::vector<std::string> segments;
  for (const std::string_view segment : split(path, '/')) {
    if (!segment.empty() && segment != ".") segments.emplace_back(segment);
  }
  if (segments.empty()) field.fail("names the game root itself");
  return join(segments, "/");
}

}  // namespace

Field Section::operator[](std::string_view key) {
  keys_.push_back(key);
  return field_[key];
}

void Section::line(std::string_view key, std::string& out) {
  if (const Field field = (*this)[key]) out = read_line(field);
}

void Section::lines(std::string_view key, std::vector<std::string>& out) {
  constexpr size_t kMaxLines = 16;
  const Field field = (*this)[key];
  if (!field) return;
  out.clear();
  for (const Field& item : field.json().as<Json::Array>() != nullptr ? field.items(kMaxLines) : std::vector{field}) {
    out.push_back(read_line(item));
  }
  std::erase(out, "");
}

void Section::pattern(std::string_view key, std::string& out) {
  const Field field = (*this)[key];
  if (!field) return;
  out = field.text(0, kMaxTextLength);
  const Pattern compiled(out);
  if (!compiled.problem().empty()) field.fail(cat("is not a valid RE2 pattern: ", compiled.problem()));
}

void Section::relative_paths(std::string_view key, std::vector<std::string>& out) {
  const Field field = (*this)[key];
  if (!field) return;
  out.clear();
  for (const Field& item : field.items(kMaxPaths)) out.push_back(read_relative_path(item));
}

}  // namespace fleet::config
