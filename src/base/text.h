#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/ids.h"
#include "base/time.h"

namespace fleet {

inline void append(std::string& out, std::string_view part) { out += part; }
void append(std::string& out, double part);
template <std::integral Number>
void append(std::string& out, Number part) {
  out += std::to_string(part);
}
template <typename Kind>
void append(std::string& out, const Id<Kind>& part) {
  out += part.str();
}

// Joins strings, numbers and ids.
template <typename... Parts>
std::string cat(const Parts&... parts) {
  std::string out;
  (append(out, parts), ...);
  return out;
}

// "1 server", or "2 servers".
inline std::string counted(int64_t count, std::string_view one, std::string_view many) {
  return cat(count, " ", count == 1 ? one : many);
}

std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::string_view trim(std::string_view text);
// What follows the first `open`, up to the next `close`. Empty if there is no `open`.
std::string_view text_between(std::string_view text, std::string_view open, std::string_view close);
std::string lower(std::string_view text);                                // ASCII only.
bool is_naturally_before(std::string_view one, std::string_view other);  // "gs-2" is before "gs-10".

// Whether it has a length in that range, and only ASCII letters, digits and `others`.
bool is_word(std::string_view text, std::string_view others, size_t min_length, size_t max_length);
bool is_digits(std::string_view text, size_t min_length, size_t max_length);
bool is_sha256(std::string_view text);  // In lower-case hex.

// The candidate that takes the fewest edits to reach, whatever the case. There must be one.
std::string_view nearest(std::string_view word, std::span<const std::string_view> candidates);
// Whether `word` is within an edit of `known`, whatever the case, or within two if that has six letters or more.
bool is_misspelling(std::string_view word, std::string_view known);

// These accept the whole text or nothing.
std::optional<int64_t> parse_integer(std::string_view text);
std::optional<double> parse_number(std::string_view text);

std::string rfc3339(Time time);  // In UTC, with milliseconds if it has any.
// Such as 2026-12-01T18:30:00Z. It may have a fraction of a second, and an offset in place of the Z.
std::optional<Time> parse_rfc3339(const std::string& text);

std::string percent_encode(std::string_view text);
std::string percent_decode(std::string_view text);

inline constexpr char32_t kReplacementCharacter = 0xFFFD;

// Takes one character off the front. A byte that is not UTF-8 reads as kReplacementCharacter.
char32_t take_character(std::string_view& text);
size_t count_characters(std::string_view text);
bool is_utf8(std::string_view text);
std::string mend_utf8(std::string_view text);

enum class Colours : uint8_t { keep, remove };

// Valid UTF-8 that is safe on a terminal: no control characters but tab, no escape sequences (but colours, if kept),
// and nothing that reorders text. Stops after `max_characters`.
std::string printable(std::string_view text, Colours colours = Colours::remove, size_t max_characters = SIZE_MAX);
// The same for a reader that counts in UTF-16, where a character may take two units.
std::string printable_in_units(std::string_view text, Colours colours, size_t max_units);

}  // namespace fleet
