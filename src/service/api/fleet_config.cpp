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
  const std::string hash = net::sha256_hex(cat(app_settings.config_revision(call.app), " ", agent_config.dump()));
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
  const Json before = current_config(call);
  if (!is_unchanged(call, before["revision"].text())) {
    return call.answer(Error{"someone else has changed the config since it was read", "config_changed"});
  }
  const Json& agent_config = call.body["agentConfig"];
  if (const Result<> valid = config::validate_change(before["agentConfig"], agent_config); !valid) {
    return call.refuse_input(valid.error());
  }
  call.service.context.store.commit(call.service.app_settings.replace_config(call.app, agent_config),
                                    [call](service::Outcome outcome) {
                                      if (outcome == service::Outcome::conflict) return set_config(call);
                                      if (outcome == service::Outcome::unavailable)
                                        return call.answer(service::store_unavailable());
                                      call.service.operations.collect_config_results(
                                          call.app, [call, saved = current_config(call)](const ConfigResults& results) {
                                            show_config(call, Json(saved).merge(describe_results(results)));
                                          });
                                    });
}

}  // namespace fleet::api
