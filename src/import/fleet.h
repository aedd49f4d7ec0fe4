#pragma once

#include "import/yaml_field.h"

namespace fleet::import {

inline constexpr int64_t kMostServers = 100'000;

YamlField name_in(const YamlField& fleet);
Json read_fleet(const YamlField& fleet);  // As a deployment with a fixed number of servers.
void apply_autoscaler(const YamlField& autoscaler, Json& deployment);

Json read_amount(const YamlField& place, int64_t most_percent);  // A number, or a percentage.

}  // namespace fleet::import
