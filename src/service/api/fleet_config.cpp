// The fleet's agentConfig, which nobody overwrites unseen.

#include "base/text.h"
#include "config/agent_config.h"
#include "net/sha256.h"
#include "service/api/handlers.h"

namespace fleet::api {

namespace {

using ConfigResults = service::Operations::ConfigResults;

struct ConfigOutcome {
  size_t applied = 0;
  size_t refused = 0;
  size_t unanswered = 0;

  static void fields(auto& self, auto& field) {
    field("applied", self.applied)("refused", self.refused)("unanswered", self.unanswered);
  }
};

struct ConfigAnswer {
  static constexpr std::string_view kAnswerName = "Fleet";

  std::string app;
  Passed<std::optional<AnyObject>> agent_config;
  std::string revision;
  std::optional<ConfigOutcome> servers;
  Warnings warnings;

  static void fields(auto& self, auto& field) {
    field("publicId", self.app)("agentConfig", self.agent_config)(about("revision", "Also the ETag"), self.revision);
    field.or_absent(about("servers", "After a write: what the agents made of it"), self.servers);
    field.or_absent("warnings", self.warnings);
  }
};

// Of the content too, since one from Discovery's own file changes with no write to the store.
ConfigAnswer current_config(const ApiCall& call) {
  constexpr size_t kRevisionDigits = 16;
  const service::AppSettings& app_settings = call.service.app_settings;
  Json agent_config = app_settings.agent_config(call.app);
  const std::string hash = net::sha256_hex(
      cat(call.service.context.store.revision(schema::kFleetConfigs.key(call.app)), " ", agent_config.dump()));
  return {.app = call.app, .agent_config = {std::move(agent_config)}, .revision = hash.substr(0, kRevisionDigits)};
}

void show_config(const ApiCall& call, const ConfigAnswer& answer) {
  net::HttpResponse response = success(encode(answer));
  response.headers = {{"ETag", cat("\"", answer.revision, "\"")}, {"Cache-Control", "no-store"}};
  call.respond(std::move(response));
}

// A weak tag will do, since a proxy that compresses makes ours one.
bool is_unchanged(const ApiCall& call, const std::string& revision) {
  const std::string tags = call.exchange->list_header("If-Match");
  return tags.empty() || tags == "*" || tags.find(revision) != std::string::npos;
}

ConfigAnswer with_results(ConfigAnswer answer, const ConfigResults& results) {
  size_t refused = 0;
  for (const auto& [reason, servers] : results.refusals) {
    refused += servers.size();
    if (answer.warnings.size() >= kMaxWarnings) continue;
    answer.warnings.push_back(cat(servers.size(), servers.size() == 1 ? " server (" : " servers (such as ",
                                  servers.front(), ") refused part of it: ", reason));
  }
  answer.servers = ConfigOutcome{.applied = results.applied, .refused = refused, .unanswered = results.unanswered};
  return answer;
}

void get_config(const ApiCall& call) { show_config(call, current_config(call)); }

void set_config(const ApiCall& call) {
  if (std::ranges::count(call.body.members(), "agentConfig", &Json::Member::key) == 0) {
    return call.refuse_input({"agentConfig is required: an object, or null to clear it"});
  }
  const service::Key key = schema::kFleetConfigs.key(call.app);
  const auto replace = [call, key](service::Transaction& writes) -> Result<> {
    const ConfigAnswer before = current_config(call);
    if (!is_unchanged(call, before.revision)) {
      return Error{"someone else has changed the config since it was read", "config_changed"};
    }
    schema::kFleetConfigs.put(writes, key, {call.body["agentConfig"]});
    if (before.agent_config.json.with_sorted_keys() != call.body["agentConfig"].with_sorted_keys()) {
      call.audit("config", "set")
          .add_event(writes, call.service.context.now(), before.agent_config.json, call.body["agentConfig"]);
    }
    return config::validate_change(before.agent_config.json, call.body["agentConfig"]);
  };
  store::update(call.service.context.store, key, replace, [call](const Result<>& replaced) {
    if (!replaced) {
      const Error& error = replaced.error();
      if (error.code == "config_changed" || error.code == store::unavailable().code) return call.answer(error);
      return call.refuse_input(error);
    }
    call.service.operations.collect_config_results(call.app,
                                                   [call, saved = current_config(call)](const ConfigResults& results) {
                                                     show_config(call, with_results(saved, results));
                                                   });
  });
}

}  // namespace

void add_config_routes(RouteTable& table) {
  using namespace shape;
  table.add("getConfig", "GET", "/api/fleets/{publicId}", may::kRead, get_config)
      .does("Read the fleet's agentConfig")
      .answers<ConfigAnswer>();
  table.add("setConfig", "PATCH", "/api/fleets/{publicId}", may::kManage, set_config)
      .does("Replace it, and push it to every agent; null clears")
      .parameter({"header", "If-Match", text(), "The ETag that was read"})
      .takes(Body::foreign, object({{"agentConfig", any_object().or_null(), required}}))
      .answers<ConfigAnswer>()
      .refuses(412, "config_changed");
}

}  // namespace fleet::api
