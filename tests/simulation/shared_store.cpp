#include "simulation/shared_store.h"

#include <algorithm>

namespace fleet::test {

using store::Outcome;

StoreClient::StoreClient(World& world, Process& process, SharedStore& shared, std::string instance,
                         const std::function<Millis()>& delay)
    : Store(process, std::move(instance)),
      process_(process),
      shared_(shared),
      up_(world, delay),
      down_(world, delay),
      redial_(process) {}

StoreClient::~StoreClient() { shared_.clients.erase(instance()); }

void StoreClient::open() {
  if (now() < shared_.down_until) return redial_.after(200ms, [this] { open(); });
  shared_.clients[instance()] = this;
  std::erase_if(shared_.records, [&](const auto& entry) { return entry.second.expires_at <= now(); });
  replace_all({shared_.records.begin(), shared_.records.end()});
  set_available(true);
}

void StoreClient::disconnect() {
  shared_.clients.erase(instance());
  up_.drop_all();
  down_.drop_all();
  set_available(false);
  while (!awaited_.empty()) answer(Outcome::unavailable);
  redial_.after(200ms, [this] { open(); });
}

void StoreClient::answer(Outcome outcome) {
  const Done done = std::move(awaited_.front());
  awaited_.pop_front();
  if (done) done(outcome);
}

void StoreClient::commit(store::Transaction transaction, Done done) {
  if (!available()) {
    if (done) process_.post([done] { done(Outcome::unavailable); });
    return;
  }
  awaited_.push_back(std::move(done));
  up_.send([this, transaction = std::move(transaction)] { execute(transaction); });
}

void StoreClient::execute(const store::Transaction& transaction) {
  const bool holds = std::ranges::all_of(transaction.expected, [&](const auto& expected) {
    const auto found = shared_.records.find(expected.first);
    return expected.second ==
           (found == shared_.records.end() || found->second.expires_at <= now() ? 0 : found->second.revision);
  });
  if (holds && !transaction.writes.empty()) {
    Changes changes;
    ++shared_.revision;
    for (const auto& [key, value, ttl] : transaction.writes) {
      changes.emplace_back(key, shared_.records[key] = {value, shared_.revision, expiry_after(ttl)});
    }
    for (const auto& [name, client] : shared_.clients) {
      client->down_.send([to = client, changes, by_us = client == this] { to->apply(changes, by_us); });
    }
  }
  down_.send([this, holds] { answer(holds ? Outcome::committed : Outcome::conflict); });
}

void StoreClient::sync(std::function<void(bool)> done) {
  commit({}, [done = std::move(done)](Outcome outcome) { done(outcome == Outcome::committed); });
}

void StoreClient::send(const std::string& instance, std::string message) {
  if (!available()) return;
  up_.send([this, instance, message] {
    const auto found = shared_.clients.find(instance);
    if (found != shared_.clients.end()) {
      found->second->down_.send([to = found->second, message] { to->deliver(message); });
    }
  });
}

}  // namespace fleet::test
