#pragma once

#include "base/json.h"

namespace fleet::ctl {

using Row = std::vector<std::string>;

// Whatever the cells hold, they show as text.
std::string table(std::vector<Row> rows);

std::string text_of(const Json& value);  // "-" for null.
std::string date_of(const Json& epoch_ms);
std::string size_in_words(int64_t bytes);
std::string bar_of(int64_t part, int64_t whole);
std::string clean_lines(std::string_view text);  // With colours only for a terminal.

void print(std::string_view text);
void tell(std::string_view line);           // On stderr, so that stdout stays what a script expects.
void tell_in_place(std::string_view line);  // On a terminal, over the last. An empty one clears that.
void print_warnings(const Json& answer);

}  // namespace fleet::ctl
