// What operators do to a fleet's servers.

#include "service/api/handlers.h"

namespace fleet::api {

namespace {

constexpr Millis kConsoleTimeout = 65s;  // Longer than any console.timeoutMs.

using ConsoleOutput = Only<"output", Passed<std::optional<std::string>>>;

void stream(const ApiCall& call, const Json& source) {
  if (call.server() != nullptr) call.discovery.streams.open(call, call.address(), source);
}

void retire(const ApiCall& call) {
  const auto exit = call.read([](const Field& body) { return body["exit"].boolean_or(false); });
  if (!exit) return;
  call.service.operations.retire(call.address(), *exit, call.answerer_with(ServerIs<"retiring">{call.id}),
                                 call.audit("server", "retire"));
}

void end_retirement(const ApiCall& call) {
  call.service.operations.end_retirement(call.address(), call.answerer_with(ServerIs<"retiring", false>{call.id}),
                                         call.audit("server", "unretire"));
}

void forget_server(const ApiCall& call) {
  call.service.operations.forget(call.address(), call.answerer_with(ServerIs<"deleted">{call.id}),
                                 call.audit("server", "forget"));
}

void recycle(const ApiCall& call) {
  const auto only_if_idle = call.read([](const Field& body) { return body["onlyIfIdle"].boolean_or(false); });
  if (!only_if_idle || call.server() == nullptr) return;
  call.service.router.ask(call.address(), wire::Recycle{*only_if_idle},
                          call.with_event(call.audit("server", "recycle"), {{"onlyIfIdle", *only_if_idle}})
                              .answerer_with(ServerIs<"recycling">{call.id}));
}

void run_command(const ApiCall& call) {
  const auto command = call.read([](const Field& body) { return wire::read_console_command(body["command"]); });
  if (!command || call.server() == nullptr) return;
  const ApiCall recorded = call.with_event(call.audit("server", "console"), describe_command(*command));
  const auto answer = [recorded](const wire::Reply& reply) {
    recorded.answer(reply ? encode(ConsoleOutput{{(*reply)["output"]}}) : reply);
  };
  call.service.router.ask(call.address(), wire::to_json(wire::ConsoleCommand{*command}), answer, kConsoleTimeout);
}

void delete_artifact(const ApiCall& call) {
  if (call.server() == nullptr) return;
  const ApiCall recorded = call.with_event(call.audit("server", "delete_file"), {{"artifactId", call.parts.front()}});
  call.service.router.ask(call.address(), wire::DeleteArtifact{call.parts.front()},
                          [recorded](const wire::Reply& reply) {
                            if (!reply && reply.error().code == "invalid_request") {
                              return recorded.answer(service::not_found("match file"));
                            }
                            recorded.answer(reply ? encode(Deleted()) : reply);
                          });
}

void stream_logs(const ApiCall& call) {
  const std::string source = call.parameter("source");
  if (!source.empty() && source != "server" && source != "agent") {
    return call.refuse_input({"source must be server or agent"});
  }
  if (call.discovery.streams.open_providers_log(call) || call.server() == nullptr) return;
  stream(call, source.empty() ? "server" : source);
}

void stream_resources(const ApiCall& call) { stream(call, {}); }

}  // namespace

Json describe_command(std::string_view command) {
  const std::string_view words = trim(command);
  const auto* end = std::ranges::find_if_not(words, [](char letter) { return is_word({&letter, 1}, "_-/.", 1, 1); });
  return {{"command", cat(std::string_view(words.begin(), end), end == words.end() ? "" : " ...")}};
}

void add_operation_routes(RouteTable& table) {
  using namespace shape;
  const Shape only_if_idle =
      boolean().about("Its agent refuses with 409 `in_use` if it has a session, a player or a hold");
  table.add("forgetServer", "DELETE", "servers/{serverId}", may::kManage, forget_server)
      .does("Forget a server; its agent stops dialling until it is restarted")
      .answers<ServerIs<"deleted">>();
  table.add("retireServer", "POST", "servers/{serverId}/retire", may::kManage, retire)
      .does("Retire a server, until it comes back with another version")
      .takes(Body::ours, object({{"exit", boolean().about("Its agent exits once it is not in use")}}), optional)
      .answers<ServerIs<"retiring">>();
  table.add("endRetirement", "DELETE", "servers/{serverId}/retire", may::kManage, end_retirement)
      .does("Return it to rotation")
      .answers<ServerIs<"retiring", false>>();
  table.add("recycleServer", "POST", "servers/{serverId}/recycle", may::kManage, recycle)
      .does("Restart its game now")
      .takes(Body::ours, object({{"onlyIfIdle", only_if_idle}}).closed(), optional)
      .answers<ServerIs<"recycling">>()
      .refuses(409, "retiring");
  table.add("runCommand", "POST", "servers/{serverId}/console", may::kManage, run_command)
      .does("Run one console command; output is null if it went to stdin")
      .takes(Body::ours, object({{"command", text(1000), required}}))
      .answers<ConsoleOutput>()
      .refuses(503, "console_offline or agent_push_unavailable")
      .refuses(504, "console_timeout");
  table.add("streamLogs", "GET", "servers/{serverId}/logs", may::kRead, stream_logs)
      .does("The latest log lines, one JSON object to a line")
      .replays(log_line())
      .query("source", choice({"server", "agent"}), "Default server")
      .refuses(502, "Kubernetes does not give the log of a game that has a sidecar");
  table.add("streamResources", "GET", "servers/{serverId}/resources", may::kRead, stream_resources)
      .does("The latest resource ticks, one JSON object to a line")
      .replays(resource_tick());
  table.add("deleteArtifact", "DELETE", "servers/{serverId}/artifacts/{artifactId}", may::kManage, delete_artifact)
      .does("Delete a match file from the spool")
      .answers<Deleted>();
}

}  // namespace fleet::api
