// What goes wrong.

#include "simulation/simulation.h"

namespace fleet::test {

void Simulation::inject_fault() {
  ++totals_.faults;
  const size_t place = any(containers_.size());
  Container& container = *containers_[place];
  switch (any(10)) {
    case 0: return container.agent->end_game({139, "SIGSEGV"});
    case 1: return start_container(place);
    case 2:
      if (const auto wire = container.wire.lock()) wire->stall(any(2), between(0ms, 20s));
      return;
    case 3:
    case 4:
    case 5: return cut_off(container);
    default: strike_discovery();
  }
}

void Simulation::cut_off(Container& container) {
  if (const auto wire = container.wire.lock()) wire->cut({random_.one_in(2), random_.one_in(2)});
  container.unreachable_until = world_.now() + (random_.one_in(2) ? between(0ms, 80s) : 0ms);
}

void Simulation::strike_discovery() {
  if (world_.now() < restoring_until_) return;
  const size_t slot = any(instances_.size());
  Instance* instance = instances_[slot].get();
  switch (any(4)) {
    case 0: return kill_instance(slot, between(0ms, 20s));
    case 1:
      store_.down_until = world_.now() + between(0ms, 8s);
      while (!store_.clients.empty()) store_.clients.begin()->second->disconnect();
      return;
    case 2: return lose_data();
    default:
      if (instance == nullptr) return;
      random_.one_in(3) ? instance->store.disconnect() : instance->store.stall(random_.one_in(2), between(0ms, 8s));
  }
}

void Simulation::kill_instance(size_t slot, Millis down_for) {
  if (!instances_[slot]) return;
  instances_[slot].reset();
  world_.after(down_for, [this, slot] { start_instance(slot); });
}

// As far as the promise goes: one instance has heard every commit, and is left to reach the store within the grace.
void Simulation::lose_data() {
  const size_t survivor = any(instances_.size());
  if (!instances_[survivor] || !instances_[survivor]->store.available() || instances_[survivor]->store.is_stalled()) {
    return;
  }
  ++totals_.data_losses;
  restoring_until_ = world_.now() + store::SharedStore::kGrace + 1s;
  store_.lose_data();
  const bool keeps_connections = random_.one_in(4);  // It was emptied, not restarted.
  for (size_t slot = 0; slot < instances_.size(); ++slot) {
    if (slot != survivor && !random_.one_in(3)) kill_instance(slot, between(0ms, 500ms));
    if (instances_[slot] && !keeps_connections) instances_[slot]->store.sever();
  }
  for (const auto& [key, request] : requests_) {
    world_.after(between(0ms, 8s), [this, key] { allocate(key, requests_[key]); });
  }
}

}  // namespace fleet::test
