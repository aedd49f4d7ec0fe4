#pragma once

#include "import/yaml_field.h"

namespace fleet::import {

YamlField name_in(const YamlField& fleet);
Json read_fleet(const YamlField& fleet);  // As a deployment with a fixed number of servers.
void apply_autoscaler(const YamlField& autoscaler, Json& deployment);

}  // namespace fleet::import
