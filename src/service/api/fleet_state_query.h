#pragma once

#include "base/route.h"
#include "config/pattern.h"
#include "service/index/listing.h"

namespace fleet::api {

std::string_view state_of(const service::Server& server);

// The part of fleet-state that a caller asks for.
struct FleetStateQuery {
  std::optional<config::Pattern> search;
  std::string state;
  std::string trouble;
  std::string deployment;
  std::string node;
  bool in_natural_order = false;
  size_t offset = 0;
  size_t limit = SIZE_MAX;

  bool finds(std::string_view text) const { return !search || search->found_in(text); }
  service::Page cut(service::Indexes indexes, Time now) const;
};

Result<FleetStateQuery> read_fleet_state_query(const Query& query);

}  // namespace fleet::api
