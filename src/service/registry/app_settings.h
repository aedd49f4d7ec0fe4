#pragma once

#include "service/context.h"

namespace fleet::service {

// What operators have said of apps. Agents hear of it in `welcome`, and whenever it changes.
class AppSettings {
 public:
  static constexpr std::string_view kConfig = "config";
  static constexpr Millis kDesiredLifetime = 600s;

  explicit AppSettings(store::Store& store) : store_(store) {}

  // The stored one; until one is stored, the one in Discovery's own file.
  Json agent_config(const std::string& app) const {
    const Json stored = store_.get(config_key(app));
    const auto initial = initial_.find(app);
    return !stored.is_null() || initial == initial_.end() ? stored["agentConfig"] : initial->second;
  }
  void set_initial_config(const std::string& app, Json agent_config) { initial_[app] = std::move(agent_config); }
  int64_t config_revision(const std::string& app) const { return store_.revision(config_key(app)); }
  Transaction replace_config(const std::string& app, const Json& agent_config) const {
    return Transaction()
        .expect(config_key(app), config_revision(app))
        .put(config_key(app), {{"agentConfig", agent_config}});
  }

  // A backend and the matchmaker each have their say, and the larger counts.
  enum class Source : uint8_t { backend, matchmaker };
  Json desired(const std::string& app, Source source) const { return store_.get(desired_key(app, source)); }
  Json desired(const std::string& app) const {
    const Json backend = desired(app, Source::backend);
    const Json matchmaker = desired(app, Source::matchmaker);
    return backend.is_null() || matchmaker.integer() > backend.integer() ? matchmaker : backend;
  }
  static Transaction save_desired(const std::string& app, Source source, int64_t servers) {
    return Transaction().put(desired_key(app, source), servers, kDesiredLifetime);
  }

  // These two are the matchmaker's.
  Json desired_by_location(const std::string& app) const { return store_.get({"desired", app, "locations"}); }
  static Transaction save_demand(const std::string& app, int64_t servers, const Json& by_location) {
    return save_desired(app, Source::matchmaker, servers)
        .put({"desired", app, "locations"}, by_location, kDesiredLifetime);
  }

 private:
  static Key config_key(const std::string& app) { return {std::string(kConfig), app, ""}; }
  static Key desired_key(const std::string& app, Source source) {
    return {"desired", app, source == Source::backend ? "backend" : "matchmaker"};
  }

  store::Store& store_;
  std::map<std::string, Json> initial_;
};

}  // namespace fleet::service
