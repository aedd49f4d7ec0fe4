#pragma once

// The schemas that the routes of several files share.

#include "service/api/shape.h"
#include "service/registry/event_data.h"

namespace fleet::api {

struct TicketAttributes {};  // For Passed.

Shape shape_for(Of<TicketAttributes> type);
Shape shape_for(Of<RawJson> type);  // The only raw JSON in an answer's struct is a context.
Shape shape_for(Of<std::vector<service::Endpoint::Port>> type);

namespace shape {

Shape success_with(const Shape& fields);  // As success() writes it.
Shape refusal();                          // As failure() does.

Shape context();
Shape is_private();
Shape filters();
Shape attributes();
Shape queue();
Shape latency();

}  // namespace shape

}  // namespace fleet::api
