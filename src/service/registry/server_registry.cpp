#include "service/registry/server_registry.h"

#include "base/text.h"
#include "service/registry/history_recorder.h"

namespace fleet::service {

ServerRegistry::ServerRegistry(Context& context, Instances& instances) : context_(context), instances_(instances) {
  context.store.watch(schema::kServers.kind, [this](const Key& key, bool by_us) { read_record(key, by_us); });
  instances.on_change([this] { find_orphans(); });
  sweep_.every(10s, [this] {
    sweep();
    write_hang_ups();
  });
}

void ServerRegistry::read_record(const Key& key, bool by_us) {
  ServerIndex& index = context_.fleets[key.app];
  if (!context_.store.has(key)) return index.erase(ServerId(key.id));
  if (by_us) return;
  auto server = read_json(context_.store.get(key), read_server);
  if (!server) {
    return context_.note({Level::warn, cat("skipping the stored ", key.str(), ": ", server.error().message)});
  }

  // What we heard on our own socket is newer than what the store has of it.
  const Server* known = index.find(server->identity.id);
  const bool ours = server->owner == context_.store.instance();
  if (ours && known != nullptr && known->owner == server->owner) return;
  if (ours || !instances_.is_alive(server->owner)) server->orphaned_at = context_.now();
  if (known != nullptr) server->owner_back_at = known->orphaned_at == kNever ? known->owner_back_at : context_.now();
  index.put(std::move(*server));
}

void ServerRegistry::find_orphans() {
  const auto is_outdated = [this](const Server& server) {
    return server.owner != context_.store.instance() &&
           instances_.is_alive(server.owner) == (server.orphaned_at != kNever);
  };
  std::vector<std::pair<ServerIndex*, ServerId>> outdated;
  for (auto& [app, index] : context_.fleets.all()) {
    for (const auto& [id, server] : index.servers()) {
      if (is_outdated(server)) outdated.emplace_back(&index, id);
    }
  }
  context_.slicer.for_each(std::move(outdated), [this, is_outdated](const auto& place) {
    place.first->edit(place.second, [&](Server& server) {
      if (!is_outdated(server)) return;
      server.orphaned_at = server.orphaned_at == kNever ? context_.now() : kNever;
      if (server.orphaned_at == kNever) server.owner_back_at = context_.now();
    });
  });
}

void ServerRegistry::sweep() {
  for (const auto& [app, index] : context_.fleets.all()) {
    if (!instances_.leads(app)) continue;
    for (const auto& [id, server] : index.servers()) {
      if (server.cut_off_at() > context_.now() - kKeptWhileCutOff) continue;
      forget(app, id, context_.store.revision(owner_key(app, id)), "lost");
    }
  }
}

// A hello whose commit seemed to fail may have been stored. If its agent never comes back, only we can tell the others
// that we have no socket for it. The second look is for a hello that is just being welcomed.
void ServerRegistry::write_hang_ups() {
  const std::map<Key, int64_t> earlier = std::exchange(unwritten_, {});
  for (const auto& [app, index] : context_.fleets.all()) {
    for (const auto& [id, server] : index.servers()) {
      if (server.connected() || server.owner != context_.store.instance()) continue;
      Json record = context_.store.get(record_key(app, id));
      if (record["owner"] != server.owner || !record["hung_up_at"].is_null()) continue;
      const Key owner = owner_key(app, id);
      const int64_t revision = unwritten_[owner] = context_.store.revision(owner);
      if (const auto seen = earlier.find(owner); seen == earlier.end() || seen->second != revision) continue;
      record.set("hung_up_at", server.cut_off_at());
      context_.store.commit(Transaction().expect(owner, revision).put(record_key(app, id), record), nullptr);
    }
  }
}

void ServerRegistry::add_removal(Context& context, const std::string& app, const ServerId& id, std::string_view why,
                                 Transaction& writes) {
  if (const Server* server = context.fleets[app].find(id)) {
    HistoryRecorder(app, context.now(), writes.entries).left(*server, context.store.revision(owner_key(app, id)), why);
    // Or a match that our copy has yet to hear of would never be ended. Of our own servers we hear first.
    const bool is_ours = server->owner == context.store.instance();
    if_unchanged(context.store, is_ours ? owner_key(app, id) : record_key(app, id), writes);
  }
  writes.erase(owner_key(app, id)).erase(record_key(app, id));
}

void ServerRegistry::forget(const std::string& app, const ServerId& id, int64_t owner_revision, std::string_view why,
                            Transaction with) {
  add_removal(context_, app, id, why, with.expect(owner_key(app, id), owner_revision));
  context_.store.commit(std::move(with), nullptr);
}

}  // namespace fleet::service
