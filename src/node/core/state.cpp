#include "node/core/state.h"

#include "base/codec.h"
#include "wire/reports.h"

namespace fleet::node {

namespace {

constexpr std::array<std::string_view, 3> kStops = {"unasked", "when_idle", "now"};

Json describe_run(const RunRecord& run) {
  return {{"key", run.key},
          {"token", run.token},
          {"match_id", run.match_id},
          {"map_name", run.map_name},
          {"has_plugin", run.has_plugin},
          {"idle_seconds", run.idle_limit.count()},
          {"was_ready", run.was_ready},
          {"commands", run.commands}};
}

RunRecord read_run(const Field& field) {
  return {.key = field["key"].text(1, kMaxIdLength),
          .token = field["token"].text(0, kMaxIdLength),
          .match_id = field["match_id"].text(0, kMaxIdLength),
          .map_name = field["map_name"].text(0, kMaxIdLength),
          .has_plugin = field["has_plugin"].boolean(),
          .idle_limit = Seconds(field["idle_seconds"].integer(0, INT32_MAX)),
          .was_ready = field["was_ready"].boolean(),
          .commands = field["commands"].texts(SIZE_MAX, SIZE_MAX)};
}

}  // namespace

Json to_json(const SlotOccupant& occupant) {
  const std::optional<ProcessId>& process = occupant.process;
  return {{"allocation_id", occupant.id},
          {"slot", occupant.slot},
          {"role", to_json(occupant.role)},
          {"build", occupant.build},
          {"has_copy", occupant.has_copy},
          {"ports", occupant.ports},
          {"user_pair", occupant.user_pair},
          {"run", occupant.run ? describe_run(*occupant.run) : Json()},
          {"stop", name_of(occupant.stop, kStops)},
          {"verdict", name_of(occupant.verdict, wire::kLaunchEnds)},
          {"detail", occupant.detail},
          {"process",
           process ? Json{{"boot", process->boot}, {"pid", process->pid}, {"started", process->started}} : Json()}};
}

SlotOccupant read_occupant(const Field& field) {
  SlotOccupant occupant{.id = wire::read_launch_id(field),
                        .slot = wire::read_slot_id(field["slot"]),
                        .role = wire::read_role(field["role"]),
                        .build = field["build"].text(0, kMaxIdLength),
                        .has_copy = field["has_copy"].boolean_or(true),
                        .user_pair = field["user_pair"].integer_or(0, 0, INT32_MAX),
                        .stop = field["stop"].choice<Stop>(kStops),
                        .verdict = field["verdict"].choice<wire::LaunchEnd>(wire::kLaunchEnds),
                        .detail = wire::as_detail(field["detail"].json().text())};
  if (const Field run = field["run"]) occupant.run = read_run(run);
  for (const Field& port : field["ports"].items(wire::kMaxPorts)) {
    occupant.ports.push_back(static_cast<uint16_t>(port.integer(1, UINT16_MAX)));
  }
  if (const Field process = field["process"]) {
    occupant.process = {process["boot"].text(0, kMaxIdLength), process["pid"].integer(1, INT32_MAX),
                        process["started"].integer(0, INT64_MAX)};
  }
  return occupant;
}

Json to_json(const State& state) {
  const auto describe_finisher = [](const auto& entry) {
    const Finisher& finisher = entry.second;
    return to_json(finisher.launch).add("since", finisher.since).add("holds_slot", finisher.holds_slot);
  };
  return {{"format", State::kFormat},
          {"servers", Json::array_of(state.occupants, [](const auto& entry) { return to_json(entry.second); })},
          {"exits", Json::array_of(state.exits, [](const wire::LaunchExit& exit) { return to_json(exit); })},
          {"used_ids", Json::Array(state.used_ids.begin(), state.used_ids.end())},
          {"finishing", Json::array_of(state.finishers, describe_finisher)},
          {"membership", encode(state.membership)}};
}

Result<State> read_state(std::string_view text) {
  const auto document = Json::parse_envelope(text);
  if (!document) return document.error();
  if ((*document)["format"].integer() > State::kFormat) return Error{"a later release has written it", "newer"};
  return read_json(*document, [](const Field& top) {
    top["format"].integer(State::kFormat, State::kFormat);
    State state;
    for (const Field& one : top["servers"].items(SIZE_MAX)) {
      SlotOccupant occupant = read_occupant(one);
      state.occupants[occupant.slot] = std::move(occupant);
    }
    for (const Field& one : top["exits"].items(SIZE_MAX)) state.exits.push_back(wire::read_launch_exit(one));
    for (const Field& one : top["used_ids"].items(SIZE_MAX)) state.used_ids.push_back(one.id<wire::LaunchId>());
    for (const Field& one : top["finishing"].items(SIZE_MAX)) {
      state.finishers[wire::read_launch_id(one)] = {read_occupant(one), one["since"].time(),
                                                    one["holds_slot"].boolean()};
    }
    state.membership = decode<Membership>(top["membership"].json());
    return state;
  });
}

}  // namespace fleet::node
