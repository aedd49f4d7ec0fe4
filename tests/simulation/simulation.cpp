// The run as a whole, and its faults.

#include "simulation/simulation.h"

#include "base/text.h"

namespace fleet::test {

namespace {

constexpr Millis kStormy = 90s;
constexpr Millis kSettling = 160s;  // Past the longest cut, the longest redial and the abandonment of an attempt.

}  // namespace

void Simulation::require(bool holds, const std::string& otherwise) {
  if (!holds && failure_.empty()) failure_ = otherwise;
}

std::string Simulation::run() {
  instances_.resize(1 + any(3));
  containers_.resize(2 + any(3));
  for (size_t slot = 0; slot < instances_.size(); ++slot) start_instance(slot);
  for (size_t slot = 0; slot < containers_.size(); ++slot) start_container(slot);

  // Half the faults strike just as a caller's request is on its way.
  for (int count = 0; count < 40; ++count) {
    const Millis when = between(0ms, kStormy);
    world_.after(when, [this] { start_caller(); });
    if (random_.one_in(2)) {
      world_.after(random_.one_in(2) ? when + between(0ms, 50ms) : between(0ms, kStormy), [this] { inject_fault(); });
    }
  }
  world_.run_for(kStormy + 1s);
  calm_ = true;
  world_.run_for(kSettling);
  check_agreement();
  return failure_;
}

void Simulation::start_instance(size_t slot) {
  instances_[slot] = std::make_unique<Instance>(world_, shared_, random_.next(), [this] { return latency(); });
  instances_[slot]->store.open();
}

void Simulation::inject_fault() {
  ++totals_.faults;
  const size_t slot = any(instances_.size());
  Instance* instance = instances_[slot].get();
  const size_t place = any(containers_.size());
  Container& container = *containers_[place];
  const std::shared_ptr<Wire> wire = container.wire.lock();

  switch (any(9)) {
    case 0:
      container.acts_itself = true;
      container.agent->end_game({139, "SIGSEGV"});
      container.acts_itself = false;
      return;
    case 1: return start_container(place);
    case 2:
      if (instance == nullptr) return;
      instances_[slot].reset();
      return world_.after(between(0ms, 20s), [this, slot] { start_instance(slot); });
    case 3:
      shared_.down_until = world_.now() + between(0ms, 8s);
      while (!shared_.clients.empty()) shared_.clients.begin()->second->disconnect();
      return;
    case 4:
      if (instance != nullptr) {
        random_.one_in(3) ? instance->store.disconnect() : instance->store.stall(random_.one_in(2), between(0ms, 8s));
      }
      return;
    case 5:
      if (wire) wire->stall(any(2), between(0ms, 20s));
      return;
    default: cut_off(container);
  }
}

void Simulation::cut_off(Container& container) {
  if (const auto wire = container.wire.lock()) wire->cut({random_.one_in(2), random_.one_in(2)});
  container.unreachable_until = world_.now() + (random_.one_in(2) ? between(0ms, 80s) : 0ms);
}

void Simulation::check_agreement() {
  for (const auto& container : containers_) {
    const wire::Status truth = container->agent->server().status();
    const ServerId& id = container->agent->server().setup().identity.id;
    const auto is_told = [&](const AllocationId& grant) {
      require(told_.contains(grant.str()), cat(grant, " still runs, though nobody was told of it"));
    };
    for (const wire::SessionStatus& session : truth.sessions) is_told(session.id);
    for (const wire::BackfillStatus& backfill : truth.backfills) is_told(backfill.id);

    for (const auto& instance : instances_) {
      const service::Server* seen = instance->service.context.fleets[kApp].find(id);
      require(seen != nullptr && seen->lifecycle() == truth.lifecycle && seen->status.counters == truth.counters &&
                  to_json(seen->status)["sessions"] == to_json(truth)["sessions"],
              cat("an instance and ", id, " disagree"));
      require(instance->service.attempts.open_count() == 0, "an attempt is still open");
    }
  }
}

}  // namespace fleet::test
