// What operators do to a fleet and its servers.

#include <algorithm>

#include "config/agent_config.h"
#include "service/api/handlers.h"
#include "service/api/streams.h"

namespace fleet::api {

namespace {

using service::Directives;

constexpr Millis kConsolePatience = 65s;  // Longer than any console.timeoutMs.

std::string parameter(const Call& call, std::string_view name) {
  const Query query = call.query();
  const auto found = std::ranges::find(query, name, &Query::value_type::first);
  return found == query.end() ? "" : found->second;
}

void stream(const Call& call, const std::string& source) {
  const std::string follow = parameter(call, "follow");
  if (call.server() != nullptr) call.streams.open(call, source, follow == "true" || follow == "1");
}

}  // namespace

void get_config(const Call& call) {
  call.answer(Json{{"publicId", call.app}, {"agentConfig", call.service.directives.agent_config(call.app)}});
}

void set_config(const Call& call) {
  if (std::ranges::count(call.body.members(), "agentConfig", &Json::Member::key) == 0) {
    return call.refuse_input({"agentConfig is required: an object, or null to clear it"});
  }
  const Json& agent_config = call.body["agentConfig"];
  if (const Result<> valid = config::validate_agent_config(agent_config); !valid) {
    return call.refuse_input(valid.error());
  }
  call.commit(Directives::save_config(call.app, agent_config), [call] { get_config(call); });
}

void retire(const Call& call) {
  const service::Server* server = call.server();
  if (server == nullptr) return;
  const bool retiring = call.exchange->method() == "POST";
  call.commit(Directives::save_retiring(call.app, server->identity, retiring), [call, retiring] {
    // The agent answers in order, so by this reply it has acted. One that is away hears of it in its welcome.
    call.service.switchboard.ask(call.address(), wire::GetStatus{}, [call, retiring](const wire::Reply&) {
      call.answer(Json{{"serverId", call.id}, {"retiring", retiring}});
    });
  });
}

void forget_server(const Call& call) {
  if (call.server() == nullptr) return;
  call.service.switchboard.ask(call.address(), Json{{"type", service::Gateway::kDismiss}}, [call](const wire::Reply&) {
    const ServerId id(call.id);
    service::Transaction writes;
    writes.erase(service::Roster::owner_key(call.app, id))
        .erase(service::Roster::record_key(call.app, id))
        .erase(Directives::retire_key(call.app, id));
    call.commit(std::move(writes), [call] { call.answer(Json{{"serverId", call.id}, {"deleted", true}}); });
  });
}

void recycle(const Call& call) {
  if (call.server() == nullptr) return;
  call.service.switchboard.ask(call.address(), wire::Recycle{}, [call](const wire::Reply& reply) {
    call.answer(reply ? Json{{"serverId", call.id}, {"recycling", true}} : reply);
  });
}

void run_command(const Call& call) {
  const auto command = call.read([](const Field& body) { return wire::read_console_command(body["command"]); });
  if (!command || call.server() == nullptr) return;
  const auto answer = [call](const wire::Reply& reply) {
    call.answer(reply ? Json{{"output", (*reply)["output"]}} : reply);
  };
  call.service.switchboard.ask(call.address(), wire::to_json(wire::ConsoleCommand{*command}), answer, kConsolePatience);
}

void delete_artifact(const Call& call, const std::string& artifact) {
  if (call.server() == nullptr) return;
  call.service.switchboard.ask(call.address(), wire::DeleteArtifact{artifact}, [call](const wire::Reply& reply) {
    if (!reply && reply.error().code == "invalid_request") return call.answer(service::not_found("match file"));
    call.answer(reply ? Json{{"deleted", true}} : reply);
  });
}

void stream_logs(const Call& call) {
  const std::string source = parameter(call, "source");
  if (!source.empty() && source != "server" && source != "agent") {
    return call.refuse_input({"source must be server or agent"});
  }
  stream(call, source.empty() ? "server" : source);
}

void stream_resources(const Call& call) { stream(call, ""); }

}  // namespace fleet::api
