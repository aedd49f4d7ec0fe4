// What operators do to a fleet's servers.

#include <algorithm>

#include "service/api/handlers.h"
#include "service/api/streams.h"

namespace fleet::api {

namespace {

constexpr Millis kConsoleTimeout = 65s;  // Longer than any console.timeoutMs.

service::Operations::Done answer_with(const ApiCall& call, const Json& success) {
  return [answer = call.answerer(), success](const Result<>& outcome) {
    answer(outcome ? Result<Json>(success) : outcome.error());
  };
}

void stream(const ApiCall& call, const Json& source) {
  if (call.server() != nullptr) call.discovery.streams.open(call, call.address(), source);
}

}  // namespace

void retire(const ApiCall& call) {
  const auto exit = call.read([](const Field& body) { return body["exit"].boolean_or(false); });
  if (!exit) return;
  call.service.operations.retire(call.address(), *exit, answer_with(call, {{"serverId", call.id}, {"retiring", true}}));
}

void end_retirement(const ApiCall& call) {
  call.service.operations.end_retirement(call.address(),
                                         answer_with(call, {{"serverId", call.id}, {"retiring", false}}));
}

void forget_server(const ApiCall& call) {
  call.service.operations.forget(call.address(), answer_with(call, {{"serverId", call.id}, {"deleted", true}}));
}

void recycle(const ApiCall& call) {
  const auto only_if_idle = call.read([](const Field& body) { return body["onlyIfIdle"].boolean_or(false); });
  if (!only_if_idle || call.server() == nullptr) return;
  call.service.router.ask(call.address(), wire::Recycle{*only_if_idle}, [call](const wire::Reply& reply) {
    call.answer(reply ? Json{{"serverId", call.id}, {"recycling", true}} : reply);
  });
}

void run_command(const ApiCall& call) {
  const auto command = call.read([](const Field& body) { return wire::read_console_command(body["command"]); });
  if (!command || call.server() == nullptr) return;
  const auto answer = [call](const wire::Reply& reply) {
    call.answer(reply ? Json{{"output", (*reply)["output"]}} : reply);
  };
  call.service.router.ask(call.address(), wire::to_json(wire::ConsoleCommand{*command}), answer, kConsoleTimeout);
}

void delete_artifact(const ApiCall& call) {
  if (call.server() == nullptr) return;
  call.service.router.ask(call.address(), wire::DeleteArtifact{call.parts.front()}, [call](const wire::Reply& reply) {
    if (!reply && reply.error().code == "invalid_request") {
      return call.answer(service::not_found("match file"));
    }
    call.answer(reply ? Json{{"deleted", true}} : reply);
  });
}

void stream_logs(const ApiCall& call) {
  const std::string source = call.parameter("source");
  if (!source.empty() && source != "server" && source != "agent") {
    return call.refuse_input({"source must be server or agent"});
  }
  stream(call, source.empty() ? "server" : source);
}

void stream_resources(const ApiCall& call) { stream(call, {}); }

}  // namespace fleet::api
