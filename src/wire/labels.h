#pragma once

#include <cctype>

#include "base/text.h"

// Kubernetes's rules for metadata, which Agones passes on to games and backends.
namespace fleet::wire {

inline constexpr std::string_view kLabelRule =
    "must be at most 63 characters from A-Z a-z 0-9 . _ -, with a letter or digit at each end";

inline bool is_label_name(std::string_view text, size_t max_length = 63) {
  return is_word(text, "._-", 1, max_length) && std::isalnum(text.front()) != 0 && std::isalnum(text.back()) != 0;
}

inline bool is_label_value(std::string_view text) { return text.empty() || is_label_name(text); }

// A name, perhaps after a domain and a slash.
inline bool is_label_key(std::string_view text) {
  const size_t slash = text.find('/');
  return is_label_name(text.substr(slash + 1)) &&
         (slash == std::string_view::npos || is_label_name(text.substr(0, slash), 253));
}

}  // namespace fleet::wire
