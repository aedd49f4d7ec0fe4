// Rented machines: how each group stands, and how a new one joins.

#include "base/text.h"
#include "service/api/handlers.h"

namespace fleet::api {

namespace {

double in_hours(Millis time) { return static_cast<double>(time / 36s) / 100; }

struct MachineAnswer {
  static constexpr std::string_view kSchemaName = "Machine";

  std::string name;
  planner::MachineState state{};
  Time created_at;
  Millis age{};
  int64_t servers = 0;
  int64_t in_use = 0;
  std::string note;

  static void fields(auto& self, auto& field) {
    field(about("name", "Also its node's id"), self.name);
    field(one_of("state", planner::kMachineStates), name_of(self.state, planner::kMachineStates));
    field("createdAt", self.created_at)("hours", in_hours(self.age))("servers", self.servers)("inUse", self.in_use);
    field.or_null("note", self.note);
  }
};

struct MachineGroupAnswer {
  static constexpr std::string_view kSchemaName = "MachineGroup";

  planner::MachineGroup group;
  planner::MachineGroupStatus status;
  Millis spent{};
  std::vector<MachineAnswer> machines;

  static void fields(auto& self, auto& field) {
    const planner::MachineGroup& config = self.group;
    field("name", config.name).or_null("location", config.place.location)("spot", config.place.is_spot);
    field("min", config.min)("max", config.max)("wanted", self.status.wanted());
    field.or_null(about("reason", "What those are wanted for"), self.status.in_words(config));
    field(about("notes", "What keeps it from having them"), self.status.conditions);
    field(about("hours", "Of all that it has ever had"), in_hours(self.spent));
    field(about("machines", "Those that have not gone"), self.machines);
  }
};

using MachineGroupList = Only<"groups", std::vector<MachineGroupAnswer>>;
using JoinAnswer = Only<"token", std::string>;

MachineAnswer describe_machine(const planner::FleetState& fleet, const planner::MachinePlan& plan,
                               const wire::NodeId& name, Time now) {
  const planner::Machine& machine = fleet.machines().at(name);
  MachineAnswer shown{name.str(), machine.state(), machine.created_at, now - machine.created_at};
  if (!machine.why_given_up.empty()) shown.note = "it " + machine.why_given_up;
  if (plan.notes.contains(name)) shown.note += cat(shown.note.empty() ? "" : "; ", plan.notes.at(name));
  const planner::Node* node = fleet.find_node(name);
  if (node == nullptr) return shown;
  if (shown.state == planner::MachineState::running && node->draining) shown.state = planner::MachineState::emptying;
  shown.servers = node->load();
  shown.in_use =
      std::ranges::count_if(node->servers, [&](const ServerId& id) { return fleet.find(id)->report.in_use; });
  return shown;
}

void list_machines(const ApiCall& call) {
  const planner::FleetState& fleet = call.control.cache[call.app];
  planner::MachinePlan plan = call.control.scaling.preview(call.app).machines;
  MachineGroupList list;
  const auto add_group = [&](const planner::MachineGroup& group) -> MachineGroupAnswer& {
    return list.value.emplace_back(
        MachineGroupAnswer{group, plan.statuses[group.name], fleet.machine_group_record(group.name).spent});
  };
  for (const planner::MachineGroup& group : fleet.machine_groups()) add_group(group);
  for (const auto& [name, machine] : fleet.machines()) {
    if (machine.is_gone()) continue;
    const auto known =
        std::ranges::find(list.value, machine.group, [](const MachineGroupAnswer& one) { return one.group.name; });
    MachineGroupAnswer& group = known != list.value.end() ? *known : add_group({.name = machine.group});
    group.spent += group.machines.emplace_back(describe_machine(fleet, plan, name, call.service.context.now())).age;
  }
  call.answer(list);
}

void join_machine(const ApiCall& call) {
  const auto attempt = call.read([](const Field& body) { return body["attemptId"].text(16, kMaxIdLength); });
  if (!attempt) return;
  call.control.machine_tokens.join(bearer_of(*call.exchange), *attempt, [call](const Result<std::string>& token) {
    if (token) return call.answer(JoinAnswer{*token});
    if (token.error().code != "not_found") return call.answer(token.error());
    call.respond(failure(401, {token.error().message}));
  });
}

}  // namespace

void add_machine_routes(RouteTable& table) {
  using namespace shape;
  table.add("listMachines", "GET", "machines", may::kDeployOrRead, timed<list_machines>)
      .does("Each group of rented machines, and why it is that size")
      .answers<MachineGroupList>();
  table.add("joinMachine", "POST", wire::kJoinPath, may::kAnyone, join_machine)
      .does("For fleet-node: trade the token in a rented machine's user data, as the bearer, for that node's own")
      .takes(Body::ours,
             object({{"attemptId", text(kMaxIdLength).about("Random. Only the first can be repeated."), required}})
                 .closed())
      .answers<JoinAnswer>()
      .refuses(401, "That token is unknown, or has been used");
}

}  // namespace fleet::api
