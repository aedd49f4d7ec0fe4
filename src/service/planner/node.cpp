#include "service/planner/node.h"

namespace fleet::planner {

Json to_json(const NodeRecord& record) {
  const auto describe = [](const auto& entry) {
    const wire::SlotStatus& slot = entry.second;
    return Json{{"slot_id", slot.id},
                {"state", name_of(slot.state, wire::kSlotStates)},
                {"allocation_id", slot.launch},
                {"fleet", to_json(slot.role).add("leaving", slot.leaving)}};
  };
  return {{"identity", record.identity},
          {"instance_id", record.instance_id},
          {"version", record.version},
          {"location", record.location},
          {"address", record.address},
          {"status", to_json(record.status)},
          {"capacity", record.capacity},
          {"occupied", Json::array_of(record.occupied, describe)},
          {"owner", record.owner},
          {"connection", record.connection},
          {"credential", record.credential},
          {"hung_up_at", record.hung_up_at == kNever ? Json() : Json(record.hung_up_at)}};
}

NodeRecord read_node_record(const Field& field) {
  const Json& json = field.json();
  NodeRecord record{.identity = json["identity"].text(),
                    .instance_id = json["instance_id"].text(),
                    .version = json["version"].text(),
                    .location = json["location"].text(),
                    .address = json["address"].text(),
                    .status = wire::read_node_status(field["status"]),
                    .capacity = json["capacity"].integer(),
                    .owner = json["owner"].text(),
                    .connection = json["connection"].text(),
                    .credential = json["credential"].text(),
                    .hung_up_at = field["hung_up_at"] ? field["hung_up_at"].time() : kNever};
  for (const Field& one : field["occupied"].items(NodeRecord::kMaxSlots)) {
    const wire::SlotStatus slot = wire::read_slot_status(one);
    record.occupied[slot.id] = slot;
  }
  return record;
}

}  // namespace fleet::planner
