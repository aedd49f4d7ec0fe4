#include "config/agent_config.h"

#include <algorithm>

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
    config.counters.push_back({name.json().text(), section["capacity"].integer(0, kMaxCapacity)});
  }
  if (config.effective_counters().size() > kMaxCounters) {
    list.fail(cat("may have at most ", kMaxCounters, " entries, counting players"));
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
  if (rcon.mode == CountMode::capture && !rcon.pattern.empty() && !Pattern(rcon.pattern).has_group()) {
    field["playerCountPattern"].fail(R"(needs a group around the count, as in (\d+), or playerCountMode "lines")");
  }
  if (rcon.mode == CountMode::lines && rcon.pattern.empty()) {
    field["playerCountPattern"].fail(R"(is required with playerCountMode "lines")");
  }
}

void read_integration(const Field& field, Config& config) {
  Section section(field);
  section.flag("agonesSdk", config.integration.agones_sdk);
  section.number("sdkPort", config.integration.sdk_port, 1024, UINT16_MAX);
  section.flag("requireReady", config.integration.require_ready);
  section.flag("readyEndsSessions", config.integration.ready_ends_sessions);
  read_rcon(section["rcon"], config.integration.rcon);
}

void read_recycle(const Field& field, Config& config) {
  Section section(field);
  section.choice("policy", config.recycle.policy, kPolicies);
  section.relative_paths("paths", config.recycle.paths);
  section.number("emptySeconds", config.recycle.empty, 0, kMaxSeconds);
}

struct FleetSection {
  std::string_view key;
  void (*read)(const Field&, Config&);
  void (*copy)(const Config& from, Config& to);
};

constexpr std::array kFleetSections = {
    FleetSection{"counters", read_counters, [](const Config& from, Config& to) { to.counters = from.counters; }},
    FleetSection{"integration", read_integration,
                 [](const Config& from, Config& to) { to.integration = from.integration; }},
    FleetSection{"recycle", read_recycle, [](const Config& from, Config& to) { to.recycle = from.recycle; }},
};

}  // namespace

void read_fleet_sections(Section& top, Config& config) {
  for (const FleetSection& section : kFleetSections) section.read(top[section.key], config);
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

Overlay overlay(const Config& file, const Config& current, const Json& agent_config, const LocalCheck& check) {
  Overlay result{current};
  for (const FleetSection& section : kFleetSections) {
    Config candidate = result.config;
    section.copy(file, candidate);
    std::optional<Error> error;
    section.read(Field(agent_config, error)[section.key], candidate);
    if (const Result<> checked = error ? Result<>(*error) : check(candidate)) {
      result.config = std::move(candidate);
    } else if (result.error) {
      result.error->message += "; " + checked.error().message;
    } else {
      result.error = checked.error();
    }
  }
  return result;
}

}  // namespace fleet::config
