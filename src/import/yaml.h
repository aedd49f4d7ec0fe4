#pragma once

#include "base/json.h"

namespace fleet::import {

// A value of a YAML document, with where it stands.
struct Yaml {
  enum class Kind : uint8_t { scalar, list, map };

  Kind kind = Kind::scalar;
  Json scalar;
  std::string key;  // In its map.
  std::vector<Yaml> children;
  int line = 0;

  Json json() const;
};

inline constexpr size_t kMaxYamlValues = 1'000'000;  // With aliases written out.

// Each document, with plain words read as kubectl reads them. An error begins with its line and a colon.
Result<std::vector<Yaml>> parse_yaml(const std::string& text);

}  // namespace fleet::import
