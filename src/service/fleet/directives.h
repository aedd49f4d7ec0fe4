#pragma once

#include "service/fleet/context.h"

namespace fleet::service {

// What operators have said of apps and servers. Agents hear of it in `welcome`, and whenever it changes.
class Directives {
 public:
  static constexpr std::string_view kConfig = "config";
  static constexpr std::string_view kRetire = "retire";
  static constexpr Millis kDesiredLifetime = 600s;

  explicit Directives(store::Store& store) : store_(store) {}

  // The stored one; until one is stored, the one in Discovery's own file.
  Json agent_config(const std::string& app) const {
    const Json stored = store_.get(config_key(app));
    const auto initial = initial_.find(app);
    return !stored.is_null() || initial == initial_.end() ? stored["agentConfig"] : initial->second;
  }
  void set_initial_config(const std::string& app, Json agent_config) { initial_[app] = std::move(agent_config); }
  static Transaction save_config(const std::string& app, const Json& agent_config) {
    return Transaction().put(config_key(app), {{"agentConfig", agent_config}});
  }

  // A server retires for a release, so it stops retiring when it comes back with another version.
  bool is_retiring(const std::string& app, const wire::Identity& server) const {
    const Json stored = store_.get(retire_key(app, server.id));
    return !stored.is_null() && stored["version"].text() == server.version;
  }
  static Key retire_key(const std::string& app, const ServerId& id) { return {std::string(kRetire), app, id.str()}; }
  static Transaction save_retiring(const std::string& app, const wire::Identity& server, bool retiring) {
    const Key key = retire_key(app, server.id);
    return retiring ? Transaction().put(key, {{"version", server.version}}) : Transaction().erase(key);
  }

  // A backend and the matchmaker each have their say, and the larger counts.
  enum class Asker : uint8_t { backend, matchmaker };
  Json desired(const std::string& app, Asker asker) const { return store_.get(desired_key(app, asker)); }
  Json desired(const std::string& app) const {
    const Json backend = desired(app, Asker::backend);
    const Json matchmaker = desired(app, Asker::matchmaker);
    return backend.is_null() || matchmaker.integer() > backend.integer() ? matchmaker : backend;
  }
  static Transaction save_desired(const std::string& app, Asker asker, int64_t servers) {
    return Transaction().put(desired_key(app, asker), servers, kDesiredLifetime);
  }

 private:
  static Key config_key(const std::string& app) { return {std::string(kConfig), app, ""}; }
  static Key desired_key(const std::string& app, Asker asker) {
    return {"desired", app, asker == Asker::backend ? "backend" : "matchmaker"};
  }

  store::Store& store_;
  std::map<std::string, Json> initial_;
};

}  // namespace fleet::service
