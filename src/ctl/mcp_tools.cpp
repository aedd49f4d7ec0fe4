// The MCP server's tools, each of which is one of Discovery's routes.

#include "ctl/mcp_tools.h"

#include <algorithm>
#include <deque>

#include "base/field.h"

namespace fleet::ctl {

namespace {

// Of a tool that reads, one that the path names is required, and any other goes in the query.
struct Argument {
  std::string name;
  std::string description;
  std::string type = "string";
};

struct Tool {
  enum class Kind : uint8_t { reads, reads_log, writes_config };

  std::string name;
  std::string description;
  std::string path;
  std::vector<Argument> arguments;
  Kind kind = Kind::reads;

  bool writes() const { return kind == Kind::writes_config; }
  bool is_required(const Argument& argument) const {
    return writes() || path.find(cat("{", argument.name, "}")) != std::string::npos;
  }
};

const std::vector<Tool>& tools() {
  const Argument server{"serverId", "The server's id"};
  const Argument limit{"limit", "How many, 50 by default", "integer"};
  static const std::vector<Tool> all = {
      {"list_fleets", "The fleet that this token is for, and the token's scopes.", "/api/fleets"},
      {"get_fleet", "The fleet's agentConfig, and its revision.", "/api/fleets/{app}"},
      {"update_fleet",
       "Replaces the fleet's whole agentConfig, which every running server then applies. Read it with get_fleet first, "
       "and send it back with your changes.",
       "/api/fleets/{app}",
       {{"agentConfig", "With any of counters, capacities, lists, integration and recycle. Null clears it.", "object"},
        {"revision", "From get_fleet. The call fails if someone else has changed the config since."}},
       Tool::Kind::writes_config},
      {"list_servers",
       "Servers with their states and counters, and how many are in each state.",
       "/v1/apps/{app}/fleet-state",
       {{"search", "Part of an id, name or location"},
        {"state", "ready, allocated, in_session, draining or external"},
        limit,
        {"offset", "How many to skip", "integer"}}},
      {"get_server",
       "One server's whole status, its last exits and its spooled files.",
       "/v1/apps/{app}/servers/{serverId}",
       {server}},
      {"get_server_logs",
       "The last lines that a server's game or agent has printed.",
       "/v1/apps/{app}/servers/{serverId}/logs",
       {server, {"source", "server, which is the default, or agent"}, limit},
       Tool::Kind::reads_log},
      {"list_deployments", "Deployments with their revisions, servers and rollouts.", "/v1/apps/{app}/deployments"},
      {"get_deployment",
       "One deployment, with what its rollout waits for.",
       "/v1/apps/{app}/deployments/{name}",
       {{"name", "The deployment's name"}}},
      {"list_nodes", "The machines that run fleet-node.", "/v1/apps/{app}/nodes"},
      {"list_queues", "The matchmaker's queues, and sessions with open seats.", "/v1/apps/{app}/matchmaking/queues"},
      {"list_matches",
       "Running and past matches, newest first.",
       "/v1/apps/{app}/matches",
       {{"server", "A server's id"},
        {"deployment", "A deployment's name"},
        {"player", "A player's id"},
        {"played", "The id of a player whom the game saw"},
        {"trouble", "any, out_of_memory, starved, thread_full, dropped_packets or leak"},
        {"outcome", "running, completed, empty, stopped, crashed or lost"},
        {"since", "Epoch milliseconds", "integer"},
        {"until", "Epoch milliseconds", "integer"},
        limit,
        {"cursor", "An earlier page's next"}}},
      {"get_match",
       "One match, with its result, its files, its usage and verdict, and a crash's last lines.",
       "/v1/apps/{app}/matches/{allocationId}",
       {{"allocationId", "The match's id"}}},
  };
  return all;
}

Json describe_tool(const Tool& tool) {
  Json properties = Json::object();
  Json required = Json::array();
  for (const Argument& argument : tool.arguments) {
    const Json type = argument.type == "object" ? Json::array().push("object").push("null") : Json(argument.type);
    properties.add(argument.name, {{"type", type}, {"description", argument.description}});
    if (tool.is_required(argument)) required.push(argument.name);
  }
  const bool writes = tool.writes();
  return {
      {"name", tool.name},
      {"description", tool.description},
      {"inputSchema",
       {{"type", "object"}, {"properties", properties}, {"required", required}, {"additionalProperties", false}}},
      {"annotations",
       {{"readOnlyHint", !writes}, {"destructiveHint", writes}, {"idempotentHint", true}, {"openWorldHint", false}}}};
}

std::string path_for(const Tool& tool, const Field& given) {
  std::vector<std::string_view> names{"fleetId"};  // PingCore's tools take one; here the token names the fleet.
  std::string path = tool.path;
  std::string query;
  for (const Argument& argument : tool.arguments) {
    const Field value = given[names.emplace_back(argument.name)];
    if (tool.writes() || (!value && !tool.is_required(argument) && argument.name != "limit")) continue;
    const std::string text =
        argument.type == "integer" ? cat(value.integer_or(50, 0, INT64_MAX)) : percent_encode(value.text(1, 256));
    if (!tool.is_required(argument)) {
      query += cat(query.empty() ? "?" : "&", argument.name, "=", text);
    } else if (text.find_first_not_of('.') == std::string::npos) {
      value.fail("is no id");  // It would lead to another route.
    } else {
      path.replace(path.find(cat("{", argument.name, "}")), argument.name.size() + 2, text);
    }
  }
  given.allow_only(names);
  if (tool.writes()) given["revision"].text(1, kMaxIdLength);
  return path + query;
}

Result<std::string> last_lines_of(Client& client, const std::string& path, size_t count) {
  std::deque<std::string> lines;
  const Result<> read = client.read_lines(path, [&](const Json& line) {
    lines.push_back(printable(line["line"].text()));
    if (lines.size() > count) lines.pop_front();
  });
  return read ? Result<std::string>(join({lines.begin(), lines.end()}, "\n")) : read.error();
}

}  // namespace

Json list_tools(bool allow_writes) {
  Json offered = Json::array();
  for (const Tool& tool : tools()) {
    if (allow_writes || !tool.writes()) offered.push(describe_tool(tool));
  }
  return offered;
}

Result<std::string> call_tool(Client& client, const std::string& name, const Json& arguments, bool allow_writes) {
  const auto tool = std::ranges::find(tools(), name, &Tool::name);
  if (tool == tools().end()) return Error{"there is no such tool", "unknown_tool"};
  if (tool->writes() && !allow_writes) return Error{"that tool needs `fleetctl mcp --allow-writes`", "unknown_tool"};
  Result<std::string> path = read_json(arguments, [&](const Field& given) { return path_for(*tool, given); });
  if (!path) return path;
  if (const std::string& fleet = arguments["fleetId"].text();
      !fleet.empty() && path->find("{app}") != std::string::npos) {
    path->replace(path->find("{app}"), sizeof "{app}" - 1, percent_encode(fleet));
  }
  if (tool->kind == Tool::Kind::reads_log) {
    return last_lines_of(client, *path, whole_number(arguments["limit"]).value_or(50));
  }
  const Result<Json> answer =
      tool->kind == Tool::Kind::reads
          ? client.call("GET", *path)
          : client.call("PATCH", *path, arguments.without("revision").without("fleetId"), arguments["revision"].text());
  return answer ? Result<std::string>(answer->without("error").dump()) : answer.error();
}

}  // namespace fleet::ctl
