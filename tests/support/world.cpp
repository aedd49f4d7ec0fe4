#include "support/world.h"

#include <utility>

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

void Process::run_in(const std::weak_ptr<Life>& life, const Task& task) {
  if (life.expired()) return;
  if (life.lock()->is_paused) return life.lock()->held.push_back(task);
  task();
}

Task Process::guard(Task task) const {
  return [life = std::weak_ptr(life_), task = std::move(task)] { run_in(life, task); };
}

std::function<void(Task)> Process::inbox() const {
  return [life = std::weak_ptr(life_)](const Task& task) { run_in(life, task); };
}

void Process::pause(Millis duration) {
  if (std::exchange(life_->is_paused, true)) return;
  paused_until_ = now() + duration;
  world_.at(paused_until_, [life = std::weak_ptr(life_)] {
    if (life.expired()) return;
    life.lock()->is_paused = false;
    const std::deque<Task> held = std::exchange(life.lock()->held, {});
    for (const Task& task : held) run_in(life, task);
  });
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
