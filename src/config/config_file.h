#pragma once

#include "base/json.h"
#include "config/config.h"

namespace fleet::config {

// Parses any of our JSON files, with a message for the ways in which editors spoil one.
Result<Json> parse_file(std::string_view text);

// Checks each key, and the keys against each other. What needs the disk is checked by recycle::check().
Result<Config> read_config(std::string_view text);

// In the file's own form, so that it loads again.
Json to_json(const Config& config);

}  // namespace fleet::config
