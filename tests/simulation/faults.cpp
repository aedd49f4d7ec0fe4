// What goes wrong.

#include "simulation/match_simulation.h"

namespace fleet::test {

void MatchSimulation::inject_fault() {
  ++totals_.faults;
  const size_t place = any(containers_.size());
  Container& container = *containers_[place];
  switch (any(11)) {
    case 0: return container.agent->end_game({139, "SIGSEGV"});
    case 1: return start_container(place);
    case 2:
      if (const auto wire = container.wire.lock()) wire->stall(any(2), between(0ms, 20s));
      return;
    case 3:
    case 4: return cut_off(container);
    case 5: return silence_machine(place);
    case 6: return pause_instance();
    default:
      if (strike_discovery()) ask_again_after_loss();
  }
}

void MatchSimulation::cut_off(Container& container) {
  if (const auto wire = container.wire.lock()) wire->cut({random_.one_in(2), random_.one_in(2)});
  container.cut_at = world_.now();
  container.unreachable_until = world_.now() + (random_.one_in(2) ? between(0ms, 80s) : 0ms);
}

// Containers share a machine in pairs, and nobody notices that its cable is cut.
void MatchSimulation::silence_machine(size_t slot) {
  const Time until = world_.now() + between(0ms, 40s);
  for (const size_t one : {slot, slot ^ 1}) {
    if (one >= containers_.size()) continue;
    Container& container = *containers_[one];
    if (const auto wire = container.wire.lock()) wire->cut({false, false});
    container.cut_at = world_.now();
    container.unreachable_until = until;
  }
}

// Not while records are put back, since the promises need one instance that does so in time.
void MatchSimulation::pause_instance() {
  Instance* instance = instances_[any(instances_.size())].get();
  if (instance == nullptr || instance->process.is_paused() || world_.now() < restoring_until_) return;
  ++totals_.pauses;
  instance->process.pause(between(0ms, random_.one_in(2) ? 30s : 6s));
  // Its timeout for the store may come before the answer that it has yet to read.
  const bool drops_store = random_.one_in(3);
  instance->process.post([this, instance, drops_store] {
    resumed_at_ = world_.now();
    if (!drops_store) return;
    instance->store.disconnect();
    store_troubled_until_ = std::max(store_troubled_until_, world_.now() + 2s);
  });
  paused_at_ = world_.now() + kLongestLatency;
}

void MatchSimulation::ask_again_after_loss() {
  ++totals_.data_losses;
  if (has_forgotten_) return;  // A caller that asked again would settle its claim, and hide what becomes of the others.
  for (const auto& [key, request] : requests_) {
    world_.after(between(0ms, 8s), [this, key] { allocate(key, requests_[key]); });
  }
}

}  // namespace fleet::test
