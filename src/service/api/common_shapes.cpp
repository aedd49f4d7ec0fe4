#include "service/api/common_shapes.h"

#include "service/api/api_call.h"

namespace fleet::api {

namespace {

Shape warnings_shape() {
  return shape::list_of(shape::text())
      .about("What was asked for and did nothing, or looks like a mistake. Absent when there is none.")
      .named("Warnings");
}

}  // namespace

Shape shape_for(Of<TicketAttributes> /*type*/) {
  using namespace shape;
  return map_of(
      either({number(), text(), list_of(text()).with("minItems", 1).with("maxItems", 32)}).named("Attribute"));
}

Shape shape_for(Of<RawJson> /*type*/) { return shape::context(); }

Shape shape_for(Of<std::vector<service::Endpoint::Port>> /*type*/) {
  return shape::list_of(shape_of<service::Endpoint::Port>())
      .about("The public side of each --port; `port` is the first")
      .named("Ports");
}

Shape shape::success_with(const Shape& fields) {
  Shape whole = object({{"error", constant(false), required}}).closed().merged(fields);
  whole.set("warnings", warnings_shape().json(), optional);
  return whole;
}

Shape shape::refusal() {
  return object({{"error", constant(true), required}, {"message", text(), required}, {"reason", text()}})
      .merged(shape_of<RefusalDetails>())
      .plus({{"warnings", warnings_shape()}})
      .closed()
      .named("Error");
}

Shape shape::context() {
  return any_object().or_null().about("Passed to the game as it was written; at most 8,192 bytes");
}

Shape shape::is_private() { return boolean().about("Keeps its server off the list, and from quick-joins"); }

Shape shape::filters() {
  return object({{"version", text().or_null()}, {"meta", map_of(text())}}).closed().named("Filters");
}

Shape shape::attributes() { return shape_of<TicketAttributes>().with("maxProperties", wire::kMaxAttributes); }
Shape shape::queue() { return text(wire::kMaxQueueLength).with("default", "default"); }

Shape shape::latency() {
  return map_of(number())
      .with("maxProperties", matchmaker::Latency::kMaxEntries)
      .about("Milliseconds to each location");
}

Shape shape::log_line() {
  return record({{"at", epoch_time()}, {"level", text().or_null()}, {"line", text()}}).named("LogLine");
}

Shape shape::resource_tick() {
  const Shape usage = record({{"cap", integer()}, {"used", integer()}}).named("Usage").or_null();
  const Shape cpu = record({{"max", integer()}, {"average", integer()}}).or_null();
  return record({{"at", epoch_time()}, {"disk", usage}, {"memory", usage}, {"cpu", cpu}}).named("ResourceTick");
}

}  // namespace fleet::api
