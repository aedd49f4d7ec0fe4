#pragma once

#include "import/place.h"

namespace fleet::import {

inline constexpr int64_t kMostServers = 100'000;

Place name_in(const Place& fleet);
Json read_fleet(const Place& fleet);  // As a deployment with a fixed number of servers.
void apply_autoscaler(const Place& autoscaler, Json& deployment);

Json read_amount(const Place& place, int64_t most_percent);  // A number, or a percentage.

}  // namespace fleet::import
