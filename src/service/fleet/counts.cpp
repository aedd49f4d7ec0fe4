#include "service/fleet/counts.h"

namespace fleet::service {

Counts::Counts(Context& context, Cluster& cluster, Switchboard& switchboard)
    : context_(context), cluster_(cluster), switchboard_(switchboard), turn_(context.scheduler) {
  switchboard.on_notice("counts", [this](const Json& message) { take(message); });
  switchboard.on_notice("recount", [this](const Json&) { change_all(); });
  // While the store was away nothing went either way, and one whose lease had run out was sent nothing.
  context.store.on_available([this] {
    tell_others({{"do", "recount"}});
    change_all();
  });
  cluster.on_change([this] { change_all(); });
}

void Counts::changed(const Address& server) {
  if (!cluster_.has_others()) return;
  if (const auto [place, is_new] = waiting_.insert(server); is_new) line_.emplace_back(context_.now(), place);
  if (!turn_.armed()) turn_.after(kTurn, [this] { send_some(); });
}

void Counts::change_all() {
  std::vector<Address> ours;
  for (const auto& [app, index] : context_.fleets.all()) {
    for (const auto& [id, server] : index.servers()) {
      if (server.owner == context_.store.instance() && server.connected()) ours.push_back({app, id});
    }
  }
  context_.slices.for_each(std::move(ours), [this](const Address& server) { changed(server); });
}

void Counts::hurry(const Address& server) {
  if (!waiting_.contains(server)) return;
  Json entries;
  add_entry(server, entries);
  tell_others({{"do", "counts"}, {"servers", std::move(entries)}});
}

Millis Counts::lag() const { return line_.empty() ? 0ms : context_.now() - line_.front().first; }

void Counts::send_some() {
  Json entries;
  for (size_t count = 0; count < kInAMessage && !line_.empty(); ++count, line_.pop_front()) {
    add_entry(waiting_.extract(line_.front().second).value(), entries);
  }
  tell_others({{"do", "counts"}, {"servers", std::move(entries)}});
  if (!line_.empty()) turn_.after(kTurn, [this] { send_some(); });
}

// [app, id, updated at], and then [name, count, capacity, free] for each counter, all in one list.
void Counts::add_entry(const Address& address, Json& entries) {
  const Server* server = context_.fleets[address.app].find(address.server);
  if (server == nullptr || server->owner != context_.store.instance()) return;
  Json::Array entry;
  entry.reserve(3 + (4 * server->status.counters.size()));
  entry.insert(entry.end(), {address.app, address.server, server->updated_at});
  for (const auto& [name, counter] : server->status.counters) {
    entry.insert(entry.end(), {name, counter.count, counter.capacity, counter.free});
  }
  entries.push(std::move(entry));
}

void Counts::tell_others(Json message) {
  const std::string text = message.add("from", context_.store.instance()).dump();
  for (const std::string& instance : cluster_.alive()) {
    if (instance != context_.store.instance()) context_.store.send(instance, text);
  }
}

// A message comes after its sender's earlier commits, so it is never older than the record that we hold.
void Counts::take(const Json& message) {
  for (const Json& entry : message["servers"].items()) {
    const Json::Array& fields = entry.items();
    if (fields.size() < 3) continue;
    Index& index = context_.fleets[fields[0].text()];
    const Server* server = index.find(ServerId(fields[1].text()));
    if (server == nullptr || server->owner != message["from"].text()) continue;
    wire::ByName<wire::CounterStatus> counters;
    for (size_t at = 3; at + 3 < fields.size(); at += 4) {
      counters[fields[at].text()] = {fields[at + 1].integer(), fields[at + 2].integer(), fields[at + 3].integer()};
    }
    index.recount(*server, std::move(counters), Time(Millis(fields[2].integer())));
  }
}

}  // namespace fleet::service
