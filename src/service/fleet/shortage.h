#pragma once

#include "service/fleet/index.h"

namespace fleet::service {

// Why Index::pick() found nothing: a mistake in the request, or a fleet that is full.
std::string explain_shortage(const Index& index, const wire::Claims& claims, const matchmaker::Filters& filters);

}  // namespace fleet::service
