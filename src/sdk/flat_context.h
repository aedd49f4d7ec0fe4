#pragma once

#include "wire/status.h"

namespace fleet::sdk {

// A match's context, for an SDK that hands its game one text and some named ones.
struct FlatContext {
  // A text under `data_key` is the data, for a game that has a format of its own. Otherwise the whole context is.
  FlatContext(const RawJson& context, std::string_view data_key) : data(context.text) {
    if (auto read = Json::parse_envelope(context.text)) parsed = std::move(*read);
    for (const auto& [key, value] : parsed.members()) {
      if (const auto* text = value.as<std::string>()) {
        (key == data_key ? data : properties[key]) = *text;
      } else if (value.number()) {
        properties[key] = value.dump();
      }
    }
  }

  std::string data;
  wire::Meta properties;  // Its top-level texts and numbers.
  Json parsed;
};

}  // namespace fleet::sdk
