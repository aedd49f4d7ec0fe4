#include "config/agent_config.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "config/pattern.h"

namespace fleet::config {
namespace {

void read_counters(const Field& list, Config& config) {
  if (!list) return;
  config.counters.clear();
  for (const Field& item : list.items(kMaxCounters)) {
    Section section(item);
    const Field name = section["name"];
    if (!is_counter_name(name.json().text())) name.fail(kCounterNameRule);
    if (std::ranges::count(config.counters, name.json().text(), &Counter::name) > 0) name.fail("is declared twice");
    const int64_t capacity = section["capacity"].integer(0, kMaxCapacity);
    config.counters.push_back({name.json().text(), capacity, section["count"].integer_or(0, 0, capacity)});
  }
}

void read_counters_and_capacities(const Field& top, Config& config) {
  read_counters(top["counters"], config);
  const Field capacities = top["capacities"];
  for (const auto& [name, capacity] : capacities.members(kMaxCounters, kMaxTextLength)) {
    if (!is_counter_name(name)) capacity.fail(cat("is not a counter's name, which ", kCounterNameRule));
    if (capacity) config.set_capacity(name, capacity.integer(0, kMaxCapacity));
  }
  if (config.effective_counters().size() > kMaxCounters) {
    const Field blamed = capacities ? capacities : top["counters"];
    blamed.fail(cat("may come to at most ", kMaxCounters, " counters, counting players"));
  }
}

void read_lists(const Field& top, Config& config) {
  const Field lists = top["lists"];
  if (!lists) return;
  config.lists.clear();
  for (const Field& item : lists.items(wire::kMaxLists)) {
    Section section(item);
    const Field name = section["name"];
    if (!is_counter_name(name.json().text())) name.fail(kCounterNameRule);
    wire::List list{section["capacity"].integer_or(wire::kMaxListCapacity, 0, wire::kMaxListCapacity)};
    const wire::Values values = wire::read_values(section["values"]);
    list.add(values);
    if (list.values != values) item["values"].fail("must be distinct, and no more than the capacity");
    if (!config.lists.emplace(name.json().text(), std::move(list)).second) name.fail("is declared twice");
  }
  if (wire::json_bytes(config.lists) > wire::kMaxListBytes) {
    lists.fail(cat("may hold at most ", wire::kMaxListBytes, " bytes of values"));
  }
}

void read_rcon(const Field& field, Rcon& rcon) {
  Section section(field);
  const Rcon before = rcon;
  section.line("playerCountCommand", rcon.command);
  section.pattern("playerCountPattern", rcon.pattern);
  // A pattern of one's own may leave out rows on purpose, such as bots'.
  if (rcon.command != before.command || rcon.pattern != before.pattern) rcon.other_lines.clear();
  section.pattern("answerPattern", rcon.answer_pattern);
  section.choice("playerCountMode", rcon.mode, kCountModes);
  section.number("intervalMs", rcon.interval, 50, 3'600'000);
  if (rcon.mode == CountMode::capture && lacks_group(rcon.pattern)) {
    field["playerCountPattern"].fail(R"(needs a group around the count, as in (\d+), or playerCountMode "lines")");
  }
  if (rcon.mode == CountMode::lines && rcon.pattern.empty()) {
    field["playerCountPattern"].fail(R"(is required with playerCountMode "lines")");
  }
}

void read_gamelift(const Field& field, GameLift& gamelift) {
  constexpr size_t kMaxTeams = 1000;
  Section section(field);
  section.flag("tls", gamelift.tls);
  if (const Field teams = section["teams"]) gamelift.teams = teams.texts(kMaxTeams, kMaxIdLength);
  if (std::set(gamelift.teams.begin(), gamelift.teams.end()).size() < gamelift.teams.size()) {
    field["teams"].fail("names a team twice");
  }
}

void read_integration(const Field& top, Config& config) {
  Section section(top["integration"]);
  section.choice("profile", config.integration.profile, kProfiles);
  section.flag("agonesSdk", config.integration.agones_sdk);
  section.number("sdkPort", config.integration.sdk_port, 1024, UINT16_MAX);
  section.number("grpcPort", config.integration.grpc_port, 1024, UINT16_MAX);
  section.flag("requireReady", config.integration.require_ready);
  section.flag("readyEndsSessions", config.integration.ready_ends_sessions);
  section.flag("requireLoaded", config.integration.require_loaded);
  section.number("loadTimeoutSeconds", config.integration.load_timeout, 1, wire::kLongestLoad.count());
  read_gamelift(section["gamelift"], config.integration.gamelift);
  if (config.is_led_by_host() && !config.integration.agones_sdk) {
    section["agonesSdk"].fail("cannot be false in that profile, whose game needs the SDK endpoint");
  }
  read_rcon(section["rcon"], config.integration.rcon);
}

void read_recycle(const Field& top, Config& config) {
  Section section(top["recycle"]);
  section.choice("policy", config.recycle.policy, kPolicies);
  section.relative_paths("paths", config.recycle.paths);
  section.number("emptySeconds", config.recycle.empty, 0, kMaxSeconds);
  section.number("maxSessionSeconds", config.recycle.max_session, 0, kMaxSeconds);
}

// What is applied or refused as a whole.
struct FleetSection {
  void (*read)(const Field& top, Config&);
  void (*copy)(const Config& from, Config& to);
  void (*refused)(Config& kept) = [](Config&) {};
};

constexpr std::array kFleetSections = {
    FleetSection{read_counters_and_capacities, [](const Config& from, Config& to) { to.counters = from.counters; }},
    FleetSection{read_lists, [](const Config& from, Config& to) { to.lists = from.lists; }},
    FleetSection{read_integration, [](const Config& from, Config& to) { to.integration = from.integration; }},
    // The old policy might delete a file, or end a match, that the new one was meant to keep.
    FleetSection{read_recycle, [](const Config& from, Config& to) { to.recycle = from.recycle; },
                 [](Config& kept) { kept.recycle = {}; }},
};

}  // namespace

void read_fleet_sections(Section& top, Config& config) {
  for (const std::string_view key : {"counters", "capacities", "lists", "integration", "recycle"}) top[key];
  for (const FleetSection& section : kFleetSections) section.read(top.field(), config);
}

Result<> validate_agent_config(const Json& agent_config) {
  std::optional<Error> error;
  const Field field(agent_config, error, "agentConfig");
  for (const std::string_view local : {"game", "stop", "health", "console", "artifacts"}) {
    if (field[local]) field[local].fail("names commands, hosts or folders, so only a server's own file may set it");
  }
  {
    Config scratch;
    Section top(field);
    read_fleet_sections(top, scratch);
  }
  if (error) return *error;
  return {};
}

Result<> validate_change(const Json& before, const Json& after) {
  if (Result<> valid = validate_agent_config(after); !valid) return valid;
  const Json& recycle = after["recycle"];
  if (recycle != before["recycle"] && recycle["policy"] == "reset-paths" && recycle["paths"].items().empty()) {
    return Error{"agentConfig.recycle.paths must list at least one folder for reset-paths"};
  }
  return {};
}

Json to_json(const std::vector<Counter>& counters) {
  return Json::array_of(counters, [](const Counter& one) {
    Json counter{{"name", one.name}, {"capacity", one.capacity}};
    if (one.count > 0) counter.add("count", one.count);
    return counter;
  });
}

Overlay overlay(const Config& file, const Config& current, const Json& agent_config, const LocalCheck& check) {
  Overlay result{current};
  for (const FleetSection& section : kFleetSections) {
    Config candidate = result.config;
    section.copy(file, candidate);
    std::optional<Error> error;
    section.read(Field(agent_config, error), candidate);
    const Result<> checked = error ? Result<>(*error) : check(candidate);
    if (checked) {
      result.config = std::move(candidate);
      continue;
    }
    section.refused(result.config);
    if (result.error) {
      result.error->message += "; " + checked.error().message;
    } else {
      result.error = checked.error();
    }
  }
  return result;
}

}  // namespace fleet::config
