#include "rcon/player_count.h"

#include <algorithm>

#include "base/text.h"

namespace fleet::rcon {

namespace {

// Without ANSI sequences, Minecraft's § codes or carriage returns.
std::string without_colours(std::string_view answer) {
  constexpr char32_t kSectionSign = 0xA7;
  std::string plain;
  while (!answer.empty()) {
    const std::string_view before = answer;
    // Older Minecraft servers send the sign as one Latin-1 byte.
    if (take_character(answer) != kSectionSign && before.front() != static_cast<char>(kSectionSign)) {
      plain += before.substr(0, before.size() - answer.size());
    } else if (!answer.empty() && answer.front() != '\n') {
      take_character(answer);
    }
  }
  std::vector<std::string> lines;
  for (const std::string_view line : split(plain, '\n')) lines.push_back(printable(line));
  return join(lines, "\n");
}

}  // namespace

PlayerCount::PlayerCount(const config::Rcon& settings)
    : mode_(settings.mode),
      pattern_(settings.pattern.empty() ? R"((\d+))" : settings.pattern),
      answer_pattern_(settings.answer_pattern),
      other_lines_(settings.other_lines) {}

bool PlayerCount::is_row(std::string_view line) const {
  return !line.empty() && (pattern_.found_in(line) || (!trim(line).empty() && !other_lines_.found_in(line)));
}

std::optional<int64_t> PlayerCount::read(std::string_view answer) const {
  const std::string plain = without_colours(answer);
  if (!answer_pattern_.found_in(plain)) return std::nullopt;
  if (mode_ == config::CountMode::lines) {
    return std::ranges::count_if(split(plain, '\n'), [&](std::string_view line) { return is_row(line); });
  }
  const auto count = parse_integer(pattern_.first_group(plain).value_or(""));
  const auto more = parse_integer(pattern_.named_group("more", plain).value_or("0"));
  const auto is_plausible = [](std::optional<int64_t> number) { return number >= 0 && number <= config::kMaxCapacity; };
  return is_plausible(count) && is_plausible(more) ? std::optional(count.value_or(0) + more.value_or(0)) : std::nullopt;
}

}  // namespace fleet::rcon
