// The fleet's agentConfig, which nobody overwrites unseen.

#include "base/text.h"
#include "config/agent_config.h"
#include "net/sha256.h"
#include "service/api/handlers.h"

namespace fleet::api {

namespace {

using ConfigResults = service::Operations::ConfigResults;

// Of the content too, since one from Discovery's own file changes with no write to the store.
Json current_config(const ApiCall& call) {
  constexpr size_t kRevisionDigits = 16;
  const service::AppSettings& app_settings = call.service.app_settings;
  Json agent_config = app_settings.agent_config(call.app);
  const std::string hash = net::sha256_hex(
      cat(call.service.context.store.revision(schema::kFleetConfigs.key(call.app)), " ", agent_config.dump()));
  return {
      {"publicId", call.app}, {"agentConfig", std::move(agent_config)}, {"revision", hash.substr(0, kRevisionDigits)}};
}

void show_config(const ApiCall& call, const Json& answer) {
  net::HttpResponse response = success(answer);
  response.headers = {{"ETag", cat("\"", answer["revision"].text(), "\"")}, {"Cache-Control", "no-store"}};
  call.respond(std::move(response));
}

// A weak tag will do, since a proxy that compresses makes ours one.
bool is_unchanged(const ApiCall& call, const std::string& revision) {
  const std::string tags = call.exchange->list_header("If-Match");
  return tags.empty() || tags == "*" || tags.find(revision) != std::string::npos;
}

Json describe_results(const ConfigResults& results) {
  Warnings warnings;
  size_t refused = 0;
  for (const auto& [reason, servers] : results.refusals) {
    refused += servers.size();
    if (warnings.size() >= kMaxWarnings) continue;
    warnings.push_back(cat(servers.size(), servers.size() == 1 ? " server (" : " servers (such as ", servers.front(),
                           ") refused part of it: ", reason));
  }
  Json outcome{{"servers", {{"applied", results.applied}, {"refused", refused}, {"unanswered", results.unanswered}}}};
  if (!warnings.empty()) outcome.add("warnings", warnings);
  return outcome;
}

}  // namespace

void get_config(const ApiCall& call) { show_config(call, current_config(call)); }

void set_config(const ApiCall& call) {
  if (std::ranges::count(call.body.members(), "agentConfig", &Json::Member::key) == 0) {
    return call.refuse_input({"agentConfig is required: an object, or null to clear it"});
  }
  const service::Key key = schema::kFleetConfigs.key(call.app);
  const auto replace = [call, key](service::Transaction& writes) -> Result<> {
    const Json before = current_config(call);
    if (!is_unchanged(call, before["revision"].text())) {
      return Error{"someone else has changed the config since it was read", "config_changed"};
    }
    schema::kFleetConfigs.put(writes, key, {call.body["agentConfig"]});
    return config::validate_change(before["agentConfig"], call.body["agentConfig"]);
  };
  store::update(call.service.context.store, key, replace, [call](const Result<>& replaced) {
    if (!replaced) {
      const Error& error = replaced.error();
      if (error.code == "config_changed" || error.code == store::unavailable().code) return call.answer(error);
      return call.refuse_input(error);
    }
    call.service.operations.collect_config_results(call.app,
                                                   [call, saved = current_config(call)](const ConfigResults& results) {
                                                     show_config(call, Json(saved).merge(describe_results(results)));
                                                   });
  });
}

}  // namespace fleet::api
