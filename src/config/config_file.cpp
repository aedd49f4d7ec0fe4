#include "config/config_file.h"

#include "base/text.h"
#include "base/url.h"
#include "config/agent_config.h"
#include "config/console_template.h"
#include "config/pattern.h"
#include "config/presets.h"
#include "wire/evidence.h"

namespace fleet::config {
namespace {

constexpr int64_t kMaxUserId = UINT32_MAX - 1;

std::string fill(const Field& field, const std::string& text, const Placeholders& server) {
  const Result<std::string> filled = server.fill(text);
  if (!filled) field.fail(filled.error().message);
  return filled ? *filled : text;
}

// An id must not lead a policy that deletes files to another folder.
void fill_path(const Field& field, std::string& path, const Placeholders& server) {
  const bool is_one_name = server.id.find('/') == std::string::npos && server.id != "." && server.id != "..";
  if (!is_one_name && path.find("{id}") != std::string::npos) {
    field.fail(cat("has {id}, but the id \"", server.id, "\" cannot name a folder"));
  }
  path = fill(field, path, server);
}

std::vector<std::string> read_command(const Field& command) {
  if (command.json().as<std::string>() != nullptr) return {"/bin/sh", "-c", command.text(1, kMaxTextLength)};
  return command.texts(64, kMaxTextLength);
}

void read_console_commands(Section& section, const std::vector<std::string>& places,
                           std::vector<std::string>& commands) {
  section.lines("console", commands);
  for (const std::string& command : commands) {
    const Result<> fits = check_console_template(command, places);
    if (!fits) section.field()["console"].fail(fits.error().message);
  }
}

void read_on_session(const Field& field, OnSession& on_session) {
  Section section(field);
  read_console_commands(section, {"context.KEY", "allocationId", "serverId"}, on_session.console);
  on_session.exec = read_command(section["exec"]);
}

void read_on_retire(const Field& field, OnRetire& on_retire) {
  Section section(field);
  read_console_commands(section, {"reason", "seconds"}, on_retire.console);
  on_retire.labels = wire::read_meta(section["labels"]);
  on_retire.annotations = wire::read_meta(section["annotations"]);
  for (const auto& [key, value] : on_retire.labels) {
    if (wire::is_platform_key(key)) field["labels"][key].fail("is the platform's to set");
  }
}

void read_player_count(const Field& field, PlayerCount& count) {
  Section section(field);
  count.command = read_command(section["command"]);
  if (!count.command.empty()) count.join_pattern = count.leave_pattern = "";  // A preset's.
  section.pattern("pattern", count.pattern);
  section.number("intervalMs", count.interval, 50, 3'600'000);
  section.pattern("joinPattern", count.join_pattern);
  section.pattern("leavePattern", count.leave_pattern);
  if (count.join_pattern.empty() != count.leave_pattern.empty()) {
    field.fail("needs both joinPattern and leavePattern, or neither");
  }
  if (count.reads_log() && !count.command.empty()) field["command"].fail("cannot go with joinPattern");
  if (lacks_group(count.pattern)) field["pattern"].fail("needs a group around the count");
  if (lacks_group(count.join_pattern)) field["joinPattern"].fail("needs a group around the player's name");
  if (lacks_group(count.leave_pattern)) field["leavePattern"].fail("needs a group around the player's name");
}

void check_url(const Field& field, const std::string& text) {
  if (const auto url = parse_url(text); !url && !text.empty()) field.fail(url.error().message);
}

void check_destination(const Field& field, const Artifacts& artifacts) {
  if (artifacts.is_bucket()) {
    const std::string_view bucket = split(std::string_view(artifacts.url).substr(kBucketScheme.size()), '/').front();
    if (!is_word(bucket, "._-", 3, 255)) field["url"].fail("must be s3://BUCKET/PREFIX");
    return check_url(field["endpoint"], artifacts.endpoint);
  }
  check_url(field["url"], artifacts.url);
  if (!artifacts.endpoint.empty() || !artifacts.region.empty()) {
    field["url"].fail("must be s3://BUCKET/PREFIX to have an endpoint or a region");
  }
}

void read_game(const Field& field, Game& game, const Placeholders& server) {
  Section section(field);
  section.line("root", game.root);
  fill_path(field["root"], game.root, server);
  section.line("imageDir", game.image_dir);
  if (const Field on_exit = section["onExit"]) game.on_exit = on_exit.choice<OnExit>(kOnExits);
  section.number("uid", game.uid, 0, kMaxUserId);
  section.number("gid", game.gid, 0, kMaxUserId);
  section.flag("tty", game.tty);
  read_on_session(section["onSession"], game.on_session);
  read_on_retire(section["onRetire"], game.on_retire);
}

void read_stop(const Field& field, Stop& stop) {
  Section section(field);
  section.lines("shutdownCommand", stop.commands);
  section.choice("signal", stop.signal, kStopSignals);
  if (const Field grace = section["shutdownGraceMs"]) stop.shutdown_grace = Millis(grace.integer(0, 3'600'000));
  section.choice("shutdownVia", stop.via, kShutdownVias);
  section.number("shutdownTimeoutSeconds", stop.command_timeout, 0, kMaxSeconds);
  section.number("termTimeoutSeconds", stop.term_timeout, 0, kMaxSeconds);
  section.number("waitForSessionsSeconds", stop.wait_for_sessions, 0, kMaxSeconds);
}

void read_health(const Field& field, Health& health) {
  Section section(field);
  if (const Field check = section["check"]) health.check = check.choice<Check>(kChecks);
  section.pattern("logPattern", health.log_pattern);
  health.command = read_command(section["command"]);
  section.number("intervalSeconds", health.interval, 1, 3600);
  section.number("failures", health.failures, 1, 1000);
  section.number("initialDelaySeconds", health.initial_delay, 0, kMaxSeconds);
  if (const Field timeout = section["startTimeoutSeconds"]) {
    health.start_timeout = Seconds(timeout.integer(0, kMaxSeconds));
  }
  section.number("sessionGraceSeconds", health.session_grace, 0, kMaxSeconds);
}

void read_console(const Field& field, Console& console, const Placeholders& server) {
  Section section(field);
  section["preset"];  // Applied before every other key.
  console.declared = field && (!has_no_console(console.preset) || field["protocol"]);
  section.choice("protocol", console.protocol, kProtocols);
  console.host = section["host"].text_or(console.host, 1, 253);
  if (const Field port = section["port"]; port.json().as<std::string>() != nullptr) {
    console.port = parse_integer(fill(port, port.json().text(), server));
    if (console.port < 1 || console.port > UINT16_MAX) {
      port.fail("must be a port, or a placeholder such as {port.rcon}");
    }
  } else if (port) {
    console.port = port.integer(1, UINT16_MAX);
  }
  section.flag("external", console.external);
  section.number("timeoutMs", console.timeout, 50, 60'000);
}

void read_artifacts(const Field& field, Artifacts& artifacts, const Placeholders& server) {
  Section section(field);
  section.relative_paths("paths", artifacts.paths);
  section.line("url", artifacts.url);
  section.line("endpoint", artifacts.endpoint);
  section.line("region", artifacts.region);
  section.number("partMb", artifacts.part_mb, 5, 4096);
  check_destination(field, artifacts);
  artifacts.spool_dir = section["spoolDir"].text_or(artifacts.spool_dir, 1, kMaxTextLength);
  fill_path(field["spoolDir"], artifacts.spool_dir, server);
  if (const Field limit = section["limitMbit"]) {
    const double mbit = limit.number();
    if (mbit < 0.1 || mbit > 1e6) limit.fail("must be from 0.1 to 1000000; leave it out for no limit");
    artifacts.limit_mbit = mbit;
  }
  section.number("maxSpoolMb", artifacts.max_spool_mb, 1, 1 << 24);
}

void read_keep(const Field& field, Keep& keep) {
  Section section(field);
  section.choice("log", keep.log, kKeepLogs);
  section.flag("core", keep.core);
  section.number("coreMb", keep.core_mb, 1, wire::kMaxCoreMb);
}

void check_across_sections(const Field& top, const Config& config) {
  const Field health = top["health"];
  if (config.health.check == Check::log && config.health.log_pattern.empty()) {
    health["logPattern"].fail("is required by the log check");
  }
  if (config.health.check == Check::exec && config.health.command.empty()) {
    health["command"].fail("is required by the exec check");
  }
  if (config.stop.via == ShutdownVia::console && config.console.protocol == Protocol::a2s) {
    top["stop"]["shutdownVia"].fail("cannot be \"console\" with a2s, which takes no commands");
  }
}

Config read_sections(const Field& field, Placeholders server) {
  Config config;
  if (const Field preset = field["console"]["preset"]) apply_preset(preset, config);
  {
    Section top(field);
    if (const Field wrapped = top["agentConfig"]) {
      Section inner(wrapped);
      read_fleet_sections(inner, config);
    }
    read_fleet_sections(top, config);
    if (!server.sdk_port) server.sdk_port = config.integration.sdk_port;
    if (server.sdk_port == 0) server.sdk_port.reset();
    read_game(top["game"], config.game, server);
    read_stop(top["stop"], config.stop);
    read_health(top["health"], config.health);
    read_console(top["console"], config.console, server);
    read_player_count(top["playerCount"], config.player_count);
    read_artifacts(top["artifacts"], config.artifacts, server);
    read_keep(top["keep"], config.keep);
  }
  check_across_sections(field, config);
  return config;
}

}  // namespace

Result<Json> parse_file(std::string_view text) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF") || text.find('\0') != std::string_view::npos) {
    return Error{"it is saved as UTF-16 or is not text; save it as UTF-8"};
  }
  auto document = Json::parse(text);
  if (!document) return Error{"it is not valid JSON: " + document.error().message};
  return document;
}

Result<Config> read_config(std::string_view text, const Placeholders& server) {
  const auto document = parse_file(text);
  if (!document) return document.error();
  return read_json(*document, [&](const Field& top) { return read_sections(top, server); });
}

}  // namespace fleet::config
