#include "service/instances/counter_sync.h"

namespace fleet::service {

CounterSync::CounterSync(Context& context, Instances& instances, RequestRouter& router)
    : context_(context), instances_(instances) {
  router.on_notice("counts", [this](const Json& message) { take(message); });
  router.on_notice("recount", [this](const Json&) { change_all(); });
  // While the store was away nothing went either way, and one whose lease had run out was sent nothing.
  context.store.on_available([this] {
    tell_others({{"do", "recount"}});
    change_all();
  });
  instances.on_change([this] { change_all(); });
}

void CounterSync::changed(const PeerAddress& server) {
  if (instances_.has_others()) unsent_.add(server, context_.now());
}

void CounterSync::change_all() {
  std::vector<PeerAddress> ours;
  for (const auto& [app, index] : context_.fleets.all()) {
    for (const auto& [id, server] : index.servers()) {
      if (server.owner == context_.store.instance() && server.connected()) ours.push_back({app, id});
    }
  }
  context_.slicer.for_each(std::move(ours), [this](const PeerAddress& server) { changed(server); });
}

void CounterSync::hurry(const PeerAddress& server) {
  if (unsent_.contains(server)) send({server});
}

// For each server: [app, id, updated at], and then [name, count, capacity, free] for each counter, all in one list.
void CounterSync::send(const std::vector<PeerAddress>& servers) {
  Json entries;
  for (const PeerAddress& address : servers) {
    const Server* server = context_.fleets[address.app].find(address.server);
    if (server == nullptr || server->owner != context_.store.instance()) continue;
    Json::Array entry;
    entry.reserve(3 + (4 * server->status.counters.size()));
    entry.insert(entry.end(), {address.app, address.server, server->updated_at});
    for (const auto& [name, counter] : server->status.counters) {
      entry.insert(entry.end(), {name, counter.count, counter.capacity, counter.free});
    }
    entries.push(std::move(entry));
  }
  tell_others({{"do", "counts"}, {"servers", std::move(entries)}});
}

void CounterSync::tell_others(Json message) {
  const std::string text = message.add("from", context_.store.instance()).dump();
  for (const std::string& instance : instances_.alive()) {
    if (instance != context_.store.instance()) context_.store.send(instance, text);
  }
}

// A message comes after its sender's earlier commits, so it is never older than the record that we hold.
void CounterSync::take(const Json& message) {
  for (const Json& entry : message["servers"].items()) {
    const Json::Array& fields = entry.items();
    if (fields.size() < 3) continue;
    ServerIndex& index = context_.fleets[fields[0].text()];
    const Server* server = index.find(ServerId(fields[1].text()));
    if (server == nullptr || server->owner != message["from"].text()) continue;
    wire::ByName<wire::CounterStatus> counters;
    for (size_t at = 3; at + 3 < fields.size(); at += 4) {
      counters[fields[at].text()] = {fields[at + 1].integer(), fields[at + 2].integer(), fields[at + 3].integer()};
    }
    index.recount(*server, std::move(counters), decode<Time>(fields[2]));
  }
}

}  // namespace fleet::service
