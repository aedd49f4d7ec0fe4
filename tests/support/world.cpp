#include "support/world.h"

namespace fleet::test {

void World::run_for(Millis duration) {
  const Time end = now_ + duration;
  while (!events_.empty() && events_.begin()->first <= end) {
    const auto event = events_.extract(events_.begin());
    now_ = event.key();
    event.mapped()();
  }
  now_ = end;
}

Task Process::guard(Task task) const {
  return [alive = std::weak_ptr(alive_), task = std::move(task)] {
    if (!alive.expired()) task();
  };
}

void Process::wake_by(Time time) {
  if (time >= wake_at_) return;
  wake_at_ = time;
  world_.at(time, guard([this, time] {
              if (time != wake_at_) return;
              wake_at_ = kNever;
              run_due();
            }));
}

}  // namespace fleet::test
