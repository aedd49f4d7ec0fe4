#include "ctl/print.h"

#include <unistd.h>
#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "base/text.h"
#include "io/fd.h"

namespace fleet::ctl {

std::string table(std::vector<Row> rows) {
  std::vector<size_t> widths;
  for (Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; column < row.size(); ++column) {
      row[column] = printable(row[column]);
      std::ranges::replace(row[column], '\t', ' ');
      widths[column] = std::max(widths[column], count_characters(row[column]));
    }
  }
  std::string out;
  for (const Row& row : rows) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) {
      line += row[column] + std::string(widths[column] + 2 - count_characters(row[column]), ' ');
    }
    out += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return out;
}

std::string text_of(const Json& value) {
  if (value.is_null()) return "-";
  return value.as<std::string>() != nullptr ? value.text() : value.dump();
}

std::string date_of(const Json& epoch_ms) {
  return rfc3339(std::chrono::floor<Seconds>(Time(Millis(epoch_ms.integer()))));
}

std::string size_in_words(int64_t bytes) {
  constexpr std::array<std::string_view, 3> kUnits = {"KB", "MB", "GB"};
  if (bytes < 1000) return cat(bytes, " bytes");
  size_t unit = 0;
  int64_t tenths = bytes / 100;
  for (; tenths >= 10'000 && unit + 1 < kUnits.size(); ++unit) tenths /= 1000;
  return cat(tenths / 10, tenths < 1000 ? cat(".", tenths % 10) : "", " ", kUnits[unit]);
}

std::string bar_of(int64_t part, int64_t whole) {
  constexpr int64_t kWidth = 20;
  const int64_t filled = whole > 0 ? std::clamp<int64_t>(part * kWidth / whole, 0, kWidth) : 0;
  return cat("[", std::string(filled, '#'), std::string(kWidth - filled, '.'), "]");
}

std::string clean_lines(std::string_view text) {
  const Colours colours = isatty(STDOUT_FILENO) != 0 ? Colours::keep : Colours::remove;
  std::string out;
  if (text.ends_with('\n')) text.remove_suffix(1);
  for (const std::string_view line : split(text, '\n')) {
    const std::string clean = printable(line, colours);
    out += cat(clean, clean.find('\x1b') == std::string::npos ? "" : "\x1b[0m", "\n");
  }
  return out;
}

void tell(std::string_view line) {
  tell_in_place("");
  io::write_all(STDERR_FILENO, printable(line) + "\n");
}

void tell_in_place(std::string_view line) {
  constexpr size_t kNarrowest = 79;  // A line that wrapped could not be drawn over.
  static std::atomic<bool> is_drawn = false;
  if (isatty(STDERR_FILENO) != 0) {
    if (!is_drawn.exchange(!line.empty()) && line.empty()) return;
    io::write_all(STDERR_FILENO, "\r\x1b[K" + printable(line, Colours::remove, kNarrowest));
  } else if (!line.empty()) {
    tell(line);
  }
}

void print_warnings(const Json& answer) {
  for (const Json& warning : answer["warnings"].items()) tell("warning: " + warning.text());
}

void print(std::string_view text) {
  if (!io::write_all(STDOUT_FILENO, text)) std::_Exit(1);  // As when piped into `head`.
}

}  // namespace fleet::ctl
