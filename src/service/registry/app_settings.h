#pragma once

#include "service/context.h"

namespace fleet::service {

struct FleetConfig {
  Json agent_config;

  static void fields(auto& self, auto& field) { field("agentConfig", self.agent_config); }
};

// What operators have said of apps. Agents hear of it in `welcome`, and whenever it changes.
class AppSettings {
 public:
  explicit AppSettings(store::Store& store) : store_(store) {}

  // The stored one; until one is stored, the one in Discovery's own file.
  Json agent_config(const std::string& app) const {
    if (auto stored = schema::kFleetConfigs.get(store_, schema::kFleetConfigs.key(app))) return stored->agent_config;
    const auto initial = initial_.find(app);
    return initial == initial_.end() ? Json() : initial->second;
  }
  void set_initial_config(const std::string& app, Json agent_config) { initial_[app] = std::move(agent_config); }

  // A backend and the matchmaker each say how many ready servers they want, and the larger number counts.
  enum class Source : uint8_t { backend, matchmaker };
  std::optional<int64_t> desired(const std::string& app, Source source) const {
    return schema::kDesiredServers.get(store_, desired_key(app, source));
  }
  std::optional<int64_t> desired(const std::string& app) const {
    return std::max(desired(app, Source::backend), desired(app, Source::matchmaker));
  }
  static Transaction save_desired(const std::string& app, Source source, int64_t servers) {
    Transaction writes;
    return schema::kDesiredServers.put(writes, desired_key(app, source), servers);
  }

  // These two are the matchmaker's.
  std::optional<wire::ByName<int64_t>> desired_by_location(const std::string& app) const {
    return schema::kDesiredLocations.get(store_, schema::kDesiredLocations.key(app, "locations"));
  }
  static Transaction save_demand(const std::string& app, int64_t servers, const wire::ByName<int64_t>& by_location) {
    Transaction writes = save_desired(app, Source::matchmaker, servers);
    return schema::kDesiredLocations.put(writes, schema::kDesiredLocations.key(app, "locations"), by_location);
  }

 private:
  static Key desired_key(const std::string& app, Source source) {
    return schema::kDesiredServers.key(app, source == Source::backend ? "backend" : "matchmaker");
  }

  store::Store& store_;
  std::map<std::string, Json> initial_;
};

}  // namespace fleet::service
