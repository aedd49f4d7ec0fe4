#include "service/registry/retirements.h"

namespace fleet::service {

Retirements::Retirements(Context& context, Instances& instances) : context_(context), instances_(instances) {
  schema::kRetirements.watch(context.store, [this](const Key& changed) {
    if (context_.store.has(changed)) {
      ids_[changed.app].emplace(changed.id);
    } else {
      ids_[changed.app].erase(ServerId(changed.id));
    }
  });
  sweep_.every(10s, [this] { sweep(); });
}

wire::Retire Retirements::request_for(const std::string& app, const Server& server) const {
  const auto retirement = find(app, server.identity.id);
  if (!retirement || retirement->version != server.identity.version) return {.retiring = false};
  if (retirement->exit_run.empty()) return {.retiring = true};
  const bool is_meant = retirement->exit_run == server.agent_instance;
  return {.retiring = is_meant, .exit = is_meant};
}

Transaction Retirements::save(const std::string& app, const ServerId& id, const Retirement& retirement) {
  Transaction writes;
  const Millis lifetime = retirement.away_since ? schema::kRetirements.lifetime : store::kForever;
  return schema::kRetirements.put(writes, key(app, id), retirement, lifetime);
}

void Retirements::add_arrival(const std::string& app, const Server& server, Transaction& writes) const {
  const Key own = key(app, server.identity.id);
  if (!context_.store.has(own) || request_for(app, server).retiring) return;
  if_unchanged(context_.store, own, writes).erase(own);
}

void Retirements::add_departure(const std::string& app, const ServerId& id, Transaction& writes) const {
  if (const auto retirement = find(app, id); retirement && !retirement->exit_run.empty()) writes.erase(key(app, id));
}

// A record runs out only while its server is away.
void Retirements::sweep() {
  for (const auto& [app, ids] : ids_) {
    if (!instances_.leads(app)) continue;
    for (const ServerId& id : ids) {
      auto retirement = find(app, id);
      const bool is_away = context_.fleets[app].find(id) == nullptr;
      if (!retirement || is_away == retirement->away_since.has_value()) continue;
      retirement->away_since = is_away ? std::optional(context_.now()) : std::nullopt;
      Transaction writes = save(app, id, *retirement);
      context_.store.commit(if_unchanged(context_.store, key(app, id), writes), nullptr);
    }
  }
}

}  // namespace fleet::service
