#include "service/planner/machine_group.h"

#include "base/text.h"
#include "base/url.h"
#include "service/planner/node.h"

namespace fleet::planner {

namespace {

// It begins each machine's name, which must do for a host name too.
std::string read_group_name(const Field& field) {
  const std::string& name = field.json().text();
  if (!is_word(name, "-", 1, 30) || name != lower(name) || name.front() < 'a') {
    field.fail("must be 1 to 30 characters from a-z 0-9 -, starting with a letter");
  }
  return name;
}

void read_machine_size(const Field& size, MachineGroup& group) {
  size.allow_only({"cpu", "memoryMb", "slots"});
  if (!size["cpu"] && !size["memoryMb"] && !size["slots"]) size.fail("needs at least one of cpu, memoryMb and slots");
  group.slots = size["slots"].optional_integer(1, wire::kMaxSlots);
  const wire::Size stated = wire::read_stated_size(size);
  group.place.capacity = {group.slots.value_or(wire::kMaxSlots), size["cpu"] ? stated.millicpus : Resources::kPlenty,
                          size["memoryMb"] ? stated.memory_mb : Resources::kPlenty};
}

MachineGroup read_machine_group(const Field& field, int64_t tier) {
  constexpr int64_t kLongestSeconds = 86'400;
  field.allow_only({"name", "location", "command", "discoveryUrl", "size", "min", "max", "spare", "idleSeconds",
                    "joinTimeoutSeconds", "spot"});
  MachineGroup group{.name = read_group_name(field["name"]),
                     .command = field["command"].texts(64, 4096),
                     .discovery_url = field["discoveryUrl"].text(1, 2000)};
  if (group.command.empty()) {
    field["command"].fail(R"(is required, as in ["/usr/lib/fleet-agent/machines-aws", "lt-0abc"])");
  }
  if (const auto url = parse_url(group.discovery_url); !url || url->target.find('?') != std::string::npos) {
    field["discoveryUrl"].fail(url ? "must be a base URL, without a query" : url.error().message);
  }
  group.place = {.provider = std::string(Node::kProvider),
                 .name = group.name,
                 .location = field["location"].text_or("", 1, kMaxIdLength),
                 .tier = tier,
                 .is_spot = field["spot"].boolean_or(false)};
  if (printable(group.place.location) != group.place.location) field["location"].fail("must be printable text");
  read_machine_size(field["size"], group);

  group.max = field["max"].integer(0, MachineGroup::kMaxMachines);
  group.min = field["min"].integer_or(0, 0, MachineGroup::kMaxMachines);
  if (group.min > group.max) field["min"].fail(cat("is ", group.min, ", which is more than the max of ", group.max));
  group.spare = field["spare"].integer_or(0, 0, MachineGroup::kMaxMachines);
  group.idle_time = Seconds(field["idleSeconds"].integer_or(group.idle_time.count(), 1, kLongestSeconds));
  group.join_timeout = Seconds(field["joinTimeoutSeconds"].integer_or(group.join_timeout.count(), 1, kLongestSeconds));
  return group;
}

}  // namespace

std::vector<MachineGroup> read_machine_groups(const Field& list) {
  std::vector<MachineGroup> groups;
  for (const Field& one : list.items(MachineGroup::kMaxGroups)) {
    groups.push_back(read_machine_group(one, std::ssize(groups) + 1));
  }
  return groups;
}

}  // namespace fleet::planner
