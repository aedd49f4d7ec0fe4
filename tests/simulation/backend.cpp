#include "simulation/backend.h"
#include <iostream>

namespace fleet::test {

namespace {

// A stall or an outage, the wait for a restore, and a lease's renewal.
constexpr Millis kLongestStoreTrouble = 12s;

bool is_open_claim(const std::string& key, const store::Record& record) {
  return key.starts_with("attempt/") && record.value.starts_with(R"({"confirmed":false)");
}

std::string id_of_claim(const store::Record& record) { return (*Json::parse(record.value))["id"].text(); }

}  // namespace

Backend::Backend(uint64_t seed) : seed_(seed), random_(seed) {
  store_.committed = [this](const store::Store::Changes& changes) { note_commit(changes); };
  store_.served = [this] { check_for_old_records(); };
}

// A snapshot is taken at the worst moment: between a claim and its confirmation.
void Backend::note_commit(const store::Store::Changes& changes) {
  for (const auto& [key, record] : changes) {
    if (is_traced && !key.starts_with("lease/")) trace(cat(key, " ", record.value));
    last_revision_of_[key] = record.revision;
    committed_(key, record);
    if (has_snapshots() && is_open_claim(key, record) && random_.one_in(3)) {
      snapshot_ = store_.data;
      claim_in_snapshot_ = id_of_claim(record);
    }
  }
}

void Backend::check_for_old_records() {
  for (const auto& [key, record] : store_.data.records) {
    require(record.value.empty() || record.revision >= last_revision_of_[key], "old data has brought back " + key);
  }
}

void Backend::note_open_claims() {
  for (const auto& [key, record] : store_.data.records) {
    if (is_open_claim(key, record)) claims_in_doubt_.insert(id_of_claim(record));
  }
}

void Backend::require(bool holds, const std::string& otherwise) {
  if (holds || !failure_.empty()) return;
  failure_ = otherwise;
  trace("FAILED: " + otherwise);
}

void Backend::trace(std::string_view what) const {
  if (is_traced) std::cout << cat((world_.now() - World().now()).count(), " ", what, "\n");
}

void Backend::start_instance(size_t slot) {
  instances_[slot] = std::make_unique<Instance>(world_, store_, random_.next(), [this] { return latency(); });
  // In some worlds every plan is made on the worker, so that the fleet and the queue change under it.
  if (seed_ % 4 == 1) {
    Instance& instance = *instances_[slot];
    const auto run = [this, &instance](Task work, Task done) {
      world_.after(between(0ms, 300ms), instance.process.guard([work = std::move(work), done = std::move(done)] {
        work();
        done();
      }));
    };
    instance.service.context.worker = {run};
  }
  if (equip_) equip_(*instances_[slot]);
  instances_[slot]->store.open();
}

bool Backend::strike_discovery() {
  if (world_.now() < restoring_until_) return false;
  const size_t slot = any(instances_.size());
  Instance* instance = instances_[slot].get();
  const size_t blow = any(4);
  trace(cat("* blow ", blow, " at Discovery"));
  struck_at_ = world_.now();
  if (blow != 0) store_troubled_until_ = std::max(store_troubled_until_, world_.now() + kLongestStoreTrouble);
  switch (blow) {
    case 0: kill_instance(slot, between(0ms, 20s)); break;
    case 1:
      store_.down_until = world_.now() + between(0ms, 8s);
      while (!store_.clients.empty()) store_.clients.begin()->second->disconnect();
      break;
    case 2: return lose_data();
    default:
      if (instance == nullptr) break;
      random_.one_in(3) ? instance->store.disconnect() : instance->store.stall(random_.one_in(2), between(0ms, 8s));
  }
  return false;
}

void Backend::kill_instance(size_t slot, Millis down_for) {
  if (!instances_[slot]) return;
  instances_[slot].reset();
  world_.after(down_for, [this, slot] { start_instance(slot); });
}

// As far as the promise goes: one instance has heard every commit, and is left to reach the store within the grace.
bool Backend::lose_data() {
  const size_t survivor = any(instances_.size());
  if (!instances_[survivor] || !instances_[survivor]->store.available() || instances_[survivor]->store.is_stalled()) {
    return false;
  }
  if (instances_[survivor]->process.is_paused()) return false;
  restoring_until_ = world_.now() + store::SharedStore::kGrace + 1s;
  note_open_claims();
  if (snapshot_) {
    return_from_snapshot();
    return true;
  }
  store_.lose_data();
  const bool keeps_connections = random_.one_in(4);  // It was emptied, not restarted.
  for (size_t slot = 0; slot < instances_.size(); ++slot) {
    if (slot != survivor && !random_.one_in(3)) kill_instance(slot, between(0ms, 500ms));
    if (instances_[slot] && !keeps_connections) instances_[slot]->store.sever();
  }
  return true;
}

void Backend::replace_store(StoreServer::Data other) {
  store_.return_with(std::move(other));
  snapshot_.reset();
  last_revision_of_.clear();
  note_open_claims();
}

void Backend::return_from_snapshot() {
  const Millis outage = between(0ms, 8s) + (random_.one_in(2) ? snapshots_.long_outage : 0ms);
  store_.down_until = world_.now() + outage;
  restoring_until_ += outage;
  store_troubled_until_ += outage;
  store_.return_with(*std::exchange(snapshot_, std::nullopt));
  const bool none_survives = snapshots_.may_outlast_every_instance && random_.one_in(2);
  for (size_t slot = 0; slot < instances_.size(); ++slot) {
    if (none_survives) kill_instance(slot, between(0ms, outage));
    if (instances_[slot]) instances_[slot]->store.sever();
  }
  if (!none_survives) return;
  has_forgotten_ = true;
  last_revision_of_.clear();
  note_open_claims();
}

}  // namespace fleet::test
