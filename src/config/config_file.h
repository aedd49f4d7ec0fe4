#pragma once

#include "base/json.h"
#include "config/config.h"
#include "config/placeholders.h"

namespace fleet::config {

// Parses any of our JSON files, with a message for the ways in which editors spoil one.
Result<Json> parse_file(std::string_view text);

// Checks each key, and the keys against each other. What needs the disk is checked by recycle::check().
// Without an SDK port of its own, `server` takes the file's. One of 0 is not known yet.
Result<Config> read_config(std::string_view text, const Placeholders& server = {});

// In the file's own form, so that it loads again.
Json to_json(const Config& config);

}  // namespace fleet::config
