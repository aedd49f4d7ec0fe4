#include "base/text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <ctime>
#include <numeric>
#include <utility>

namespace fleet {
namespace {

template <typename Number, typename... Base>
std::optional<Number> parse_whole(std::string_view text, Base... base) {
  Number value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value, base...);
  if (error != std::errc{} || stop != end) return std::nullopt;
  return value;
}

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({row[i] + 1, row[i - 1] + 1, replaced}));
    }
  }
  return row.back();
}

// The length of the escape sequence that `text` starts with (ECMA-48).
size_t escape_length(std::string_view text) {
  const auto skip = [&](size_t at, char low, char high) {
    while (at < text.size() && text[at] >= low && text[at] <= high) ++at;
    return at;
  };
  if (text.size() < 2) return text.size();
  if (std::string_view("]PX^_").find(text[1]) != std::string_view::npos) {
    const size_t end = text.find_first_of("\a\x1b", 2);
    if (end == std::string_view::npos) return text.size();
    return text[end] == '\a' ? end + 1 : end;
  }
  const size_t last = text[1] == '[' ? skip(2, ' ', '?') : skip(1, ' ', '/');
  return last < text.size() && text[last] >= '0' && text[last] <= '~' ? last + 1 : last;
}

bool is_colour(std::string_view escape) {
  return escape.starts_with("\x1b[") && escape.ends_with('m') &&
         escape.find_first_not_of("0123456789;", 2) == escape.size() - 1;
}

bool is_hidden(char32_t c) {
  const bool control = (c < 0x20 && c != '\t') || (c >= 0x7F && c <= 0x9F);
  const bool layout =
      c == 0x61C || c == 0x200E || c == 0x200F || (c >= 0x2028 && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
  return control || layout;
}

}  // namespace

void append(std::string& out, double part) {
  std::array<char, 32> digits{};
  // The fewest that read back the same. std::to_chars would add 130 KB of tables to the agent.
  for (int precision = 15; precision <= 17; ++precision) {
    std::snprintf(digits.data(), digits.size(), "%.*g", precision, part);
    if (parse_number(digits.data()) == part) break;
  }
  out += digits.data();
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string out;
  for (const std::string& part : parts) {
    if (&part != parts.data()) out += separator;
    out += part;
  }
  return out;
}

std::string_view text_between(std::string_view text, std::string_view open, std::string_view close) {
  const size_t at = text.find(open);
  if (at == std::string_view::npos) return "";
  text.remove_prefix(at + open.size());
  return text.substr(0, text.find(close));
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kSpace)));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

bool is_naturally_before(std::string_view one, std::string_view other) {
  // Its next character or, with how many they are, its next digits.
  const auto take_piece = [](std::string_view& text) {
    const auto digits =
        static_cast<size_t>(std::ranges::find_if(text, [](char c) { return c < '0' || c > '9'; }) - text.begin());
    const std::string_view piece = text.substr(0, std::max<size_t>(digits, 1));
    text.remove_prefix(piece.size());
    return std::tuple{digits > 0 ? '0' : piece.front(), digits, piece};
  };
  while (!one.empty() && !other.empty()) {
    if (const auto order = take_piece(one) <=> take_piece(other); std::is_neq(order)) return std::is_lt(order);
  }
  return !other.empty();
}

std::string lower(std::string_view text) {
  std::string out(text);
  for (char& c : out) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return out;
}

std::string_view nearest(std::string_view word, std::span<const std::string_view> candidates) {
  constexpr size_t kComparedBytes = 60;
  const std::string wrong = lower(word.substr(0, kComparedBytes));
  return std::ranges::min(candidates, {}, [&](std::string_view known) {
    return edit_distance(wrong, lower(known.substr(0, kComparedBytes)));
  });
}

bool is_misspelling(std::string_view word, std::string_view known) {
  const size_t allowed = std::min<size_t>(known.size() / 3, 2);
  if (word.size() > 2 * known.size()) return false;
  std::string letters = lower(word);
  std::erase_if(letters, [](char letter) { return letter == '_' || letter == '-'; });
  return std::min(edit_distance(lower(word), lower(known)), edit_distance(letters, lower(known))) <= allowed;
}

std::optional<int64_t> parse_integer(std::string_view text) { return parse_whole<int64_t>(text); }

std::optional<double> parse_number(std::string_view text) {
  const auto number = parse_whole<double>(text);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

std::optional<Time> parse_rfc3339(const std::string& text) {
  tm parts{};
  const char* after_seconds = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (after_seconds == nullptr) return std::nullopt;
  const std::string_view rest = after_seconds;
  const std::string zone_text(rest.substr(std::min(rest.size(), rest.find_first_not_of(".0123456789"))));
  tm zone{};
  const char* end = strptime(zone_text.c_str(), "%z", &zone);
  if (end == nullptr || *end != '\0') return std::nullopt;
  const auto date = std::chrono::year(1900 + parts.tm_year) / (parts.tm_mon + 1) / parts.tm_mday;
  if (!date.ok()) return std::nullopt;
  return Time(Seconds(timegm(&parts) - zone.tm_gmtoff));
}

std::string rfc3339(Time time) {
  const auto day = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(day);
  const std::chrono::hh_mm_ss clock(time - day);
  std::string text = "0000-00-00T00:00:00.000Z";
  const auto write_before = [&](size_t end, int64_t number) {
    for (; number > 0 && end > 0; number /= 10) text[--end] = static_cast<char>('0' + (number % 10));
  };
  write_before(4, static_cast<int>(date.year()));
  write_before(7, static_cast<unsigned>(date.month()));
  write_before(10, static_cast<unsigned>(date.day()));
  write_before(13, clock.hours().count());
  write_before(16, clock.minutes().count());
  write_before(19, clock.seconds().count());
  write_before(23, clock.subseconds().count());
  return clock.subseconds() > 0ms ? text : text.erase(19, 4);
}

std::string percent_encode(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::string out;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (std::isalnum(byte) != 0 || c == '-' || c == '.' || c == '_' || c == '~') {
      out += c;
    } else {
      out += {'%', kDigits[byte / 16], kDigits[byte % 16]};
    }
  }
  return out;
}

std::string percent_decode(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const auto byte = text[0] == '%' && text.size() >= 3 ? parse_whole<uint8_t>(text.substr(1, 2), 16) : std::nullopt;
    out += byte ? static_cast<char>(*byte) : text[0];
    text.remove_prefix(byte ? 3 : 1);
  }
  return out;
}

char32_t take_character(std::string_view& text) {
  constexpr std::array<char32_t, 4> kSmallest = {0, 0x80, 0x800, 0x10000};
  const auto first = static_cast<unsigned char>(text[0]);
  text.remove_prefix(1);
  if (first < 0x80) return first;
  const size_t more = first >= 0xF0 ? 3 : first >= 0xE0 ? 2 : 1;
  if (first < 0xC0 || first > 0xF4 || text.size() < more) return kReplacementCharacter;
  char32_t c = first & (0x3FU >> more);
  for (const char byte : text.substr(0, more)) {
    if ((byte & 0xC0) != 0x80) return kReplacementCharacter;
    c = (c << 6) | static_cast<char32_t>(byte & 0x3F);
  }
  if (c < kSmallest[more] || c > 0x10FFFF || (c >= 0xD800 && c <= 0xDFFF)) return kReplacementCharacter;
  text.remove_prefix(more);
  return c;
}

size_t count_characters(std::string_view text) {
  size_t count = 0;
  for (; !text.empty(); ++count) take_character(text);
  return count;
}

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const size_t before = text.size();
    if (take_character(text) == kReplacementCharacter && before - text.size() == 1) return false;
  }
  return true;
}

std::string mend_utf8(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const std::string_view before = text;
    out += take_character(text) == kReplacementCharacter ? "\uFFFD" : before.substr(0, before.size() - text.size());
  }
  return out;
}

std::string printable(std::string_view text, Colours colours, size_t max_characters) {
  std::string out;
  for (size_t count = 0; !text.empty() && count < max_characters;) {
    if (text[0] == '\x1b') {
      const std::string_view escape = text.substr(0, escape_length(text));
      text.remove_prefix(escape.size());
      if (colours == Colours::remove || !is_colour(escape) || escape.size() > max_characters - count) continue;
      out += escape;
      count += escape.size();
      continue;
    }
    const std::string_view before = text;
    const char32_t c = take_character(text);
    if (is_hidden(c)) continue;
    out += c == kReplacementCharacter ? "\uFFFD" : before.substr(0, before.size() - text.size());
    ++count;
  }
  return out;
}

std::string printable_in_units(std::string_view text, Colours colours, size_t max_units) {
  std::string clean = printable(text, colours, max_units);
  std::string_view rest = clean;
  for (size_t units = 0; !rest.empty();) {
    const size_t before = clean.size() - rest.size();
    units += take_character(rest) > 0xFFFF ? 2 : 1;
    if (units > max_units) return clean.substr(0, before);
  }
  return clean;
}

bool is_word(std::string_view text, std::string_view others, size_t min_length, size_t max_length) {
  const auto allowed = [&](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || others.find(c) != std::string_view::npos;
  };
  return text.size() >= min_length && text.size() <= max_length && std::ranges::all_of(text, allowed);
}

bool is_digits(std::string_view text, size_t min_length, size_t max_length) {
  return text.size() >= min_length && text.size() <= max_length &&
         text.find_first_not_of("0123456789") == std::string_view::npos;
}

bool is_sha256(std::string_view text) {
  return text.size() == 64 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

}  // namespace fleet
