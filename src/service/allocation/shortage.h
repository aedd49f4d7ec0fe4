#pragma once

#include "service/index/server_index.h"
#include "service/matchmaker/unmet_demand.h"

namespace fleet::service {

// Why ServerIndex::pick() found nothing: a mistake in the request, or a fleet that is full.
std::string explain_shortage(const ServerIndex& index, const wire::Claims& claims, const matchmaker::Filters& filters,
                             const std::vector<matchmaker::Offer>& offers = {});

}  // namespace fleet::service
