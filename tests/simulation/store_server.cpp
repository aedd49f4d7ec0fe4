#include "simulation/store_server.h"

#include <algorithm>

#include "base/text.h"

namespace fleet::test {

using store::Outcome;

void StoreServer::return_with(Data older) {
  data = std::move(older);
  data.span.through = std::max(data.span.through, data.last_revision);
  ++epoch;
  epoch_began.reset();
  restored_at = {};
}

StoreClient::StoreClient(World& world, Process& process, StoreServer& server, std::string instance,
                         const std::function<Millis()>& delay)
    : SharedStore(process, std::move(instance)),
      process_(process),
      server_(server),
      up_(world, delay),
      down_(world, delay),
      redial_(process),
      watchdog_(process) {
  down_.lead_to(process);
}

StoreClient::~StoreClient() { server_.clients.erase(instance()); }

void StoreClient::open() {
  if (now() < server_.down_until) return redial_.after(kRedialDelay, [this] { open(); });
  server_.clients[instance()] = this;
  connected();
}

void StoreClient::disconnect() {
  server_.clients.erase(instance());
  up_.drop_all();
  down_.drop_all();
  if (process_.is_paused()) {
    severed_ = true;
    return process_.post([this] { disconnect(); });
  }
  severed_ = false;
  watchdog_.cancel();
  disconnected();
  while (!awaited_.empty()) answer(Outcome::unavailable);
  redial_.after(kRedialDelay, [this] { open(); });
}

void StoreClient::sever() {
  if (server_.clients.erase(instance()) == 0) return;
  up_.drop_all();
  severed_ = true;
  if (!available() || !awaited_.empty()) time_out_soon();
}

void StoreClient::time_out_soon() {
  if (!watchdog_.armed()) watchdog_.after(kTimeout, [this] { disconnect(); });
}

// An empty epoch stands for any.
void StoreClient::ask(const std::string& epoch, Task at_server) {
  if (severed_) return time_out_soon();
  up_.send([this, epoch, at_server = std::move(at_server)] {
    epoch.empty() || epoch == cat(server_.epoch) ? at_server() : down_.send([this] { disconnect(); });
  });
}

void StoreClient::greet(std::function<void(const Epoch&)> done) {
  ask("", [this, done] {
    if (!server_.epoch_began) server_.epoch_began = now();
    const Epoch current{cat(server_.epoch),
                        now() - *server_.epoch_began,
                        now() - server_.restored_at,
                        {server_.data.span.since, server_.data.last_revision}};
    down_.send([done, current] { done(current); });
  });
}

void StoreClient::put_back(const std::string& epoch, Changes records, Task done) {
  ask(epoch, [this, records = std::move(records), done]() mutable {
    server_.restored_at = now();
    forget_expired();
    std::erase_if(records, [this](const auto& ours) {
      const auto found = server_.data.records.find(ours.first);
      if (found == server_.data.records.end()) return server_.data.span.covers(ours.second.revision);
      return found->second.revision >= ours.second.revision;
    });
    publish(records, nullptr);
    down_.send(done);
  });
}

void StoreClient::forget_expired() {
  std::erase_if(server_.data.records, [&](const auto& entry) { return entry.second.expires_at <= now(); });
}

void StoreClient::load(const std::string& epoch, std::optional<Span> restored,
                       std::function<void(store::Records)> done) {
  ask(epoch, [this, restored, done] {
    forget_expired();
    if (restored) {
      Span& span = server_.data.span;
      span = {std::min(span.since, restored->since), std::max(span.through, restored->through)};
      server_.data.last_revision = std::max(server_.data.last_revision, restored->through);
      server_.restored_at = now();
    } else {
      server_.served();
    }
    down_.send([done, all = server_.data.records] {
      store::Records copy;
      for (const auto& [key, record] : all) {
        copy.put(store::Row::make(key, record.value, record.revision, record.expires_at));
      }
      done(std::move(copy));
    });
  });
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
  ask(era(), [this, transaction = std::move(transaction)] { execute(transaction); });
}

void StoreClient::execute(const store::Transaction& transaction) {
  const bool holds = std::ranges::all_of(transaction.expected, [&](const auto& expected) {
    const auto found = server_.data.records.find(expected.first);
    return expected.second ==
           (found == server_.data.records.end() || found->second.expires_at <= now() ? 0 : found->second.revision);
  });
  Changes changes;
  if (holds && !transaction.writes.empty()) {
    server_.data.last_revision = ++server_.revision;
    for (const store::Transaction::Write& write : transaction.writes) {
      changes.emplace_back(write.key, store::Record{write.value, server_.revision, expiry_after(write.ttl)});
    }
    publish(changes, this);
  }
  for (const store::Entry& entry : holds&& keeps_history() ? transaction.entries : std::vector<store::Entry>()) {
    server_.data.history.append(entry, now());
    for (const auto& [name, client] : server_.clients) {
      client->down_.send([to = client, app = entry.app] { to->announce_event(app); });
    }
  }
  server_.committed(changes);
  down_.send([this, holds] { answer(holds ? Outcome::committed : Outcome::conflict); });
}

void StoreClient::publish(const Changes& changes, const StoreClient* writer) {
  for (const auto& [key, record] : changes) server_.data.records[key] = record;
  for (const auto& [name, client] : server_.clients) {
    client->down_.send([to = client, changes, by_us = client == writer] {
      if (to->follows_changes()) to->apply(changes, by_us);
    });
  }
}

void StoreClient::sync(std::function<void(bool)> done) {
  commit({}, [done = std::move(done)](Outcome outcome) { done(outcome == Outcome::committed); });
}

void StoreClient::scan(const store::Scan& scan, store::Scanned done) {
  commit({}, [this, scan, done = std::move(done)](Outcome outcome) {
    done(outcome == Outcome::committed ? Result<store::ScanResult>(server_.data.history.scan(scan))
                                       : Error{"the store is away"});
  });
}

void StoreClient::send(const std::string& instance, std::string message) {
  if (!available() || severed_) return;
  up_.send([this, instance, message] {
    const auto found = server_.clients.find(instance);
    if (found == server_.clients.end()) return;
    found->second->down_.send([to = found->second, message] {
      if (to->available()) to->deliver(message);
    });
  });
}

}  // namespace fleet::test
