#include "game/usage_meter.h"

#include <ctime>

#include "game/bound_sockets.h"
#include "process/family.h"
#include "process/process_stat.h"

namespace fleet::game {

namespace {

using session::UsageSpan;
using std::chrono::duration_cast;
using std::chrono::nanoseconds;

// Not the wall's time, of which a reading takes most on just those machines where it is most wanted.
nanoseconds own_cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return Seconds(time.tv_sec) + nanoseconds(time.tv_nsec);
}

}  // namespace

void UsageMeter::set_match_running(bool running) {
  if (running == timer_.armed()) return;
  last_.reset();
  budget_ = {kBudgetPerSecond, kBudgetAtOnce};  // Or short matches would run up a debt that blinds a long one.
  timer_.at(running ? scheduler_.now() + kFirstDelay : kNever, [this] { measure(); });
}

UsageMeter::Reading UsageMeter::read() const {
  Reading reading{.at = scheduler_.now()};
  const process::Family family = process::Family::of(host_.roots());
  host_.found(family.processes);
  if (family.resident_bytes > 0) reading.load = {family.cpu, family.resident_bytes};
  for (const auto& [pid, thread] : family.threads) {
    const std::vector<int64_t> times = process::read_numbers_of_thread(pid, thread, "schedstat");
    if (times.size() < 2 || times[0] == 0) continue;  // The kernel does not keep them.
    reading.threads[thread] = {duration_cast<Micros>(nanoseconds(times[0])),
                               duration_cast<Micros>(nanoseconds(times[1]))};
  }
  for (const uint16_t port : ports_) {
    for (const BoundSocket& socket : sockets_bound_to(port, Transport::udp).value_or(std::vector<BoundSocket>())) {
      reading.drops[socket.inode] = socket.drops;
    }
  }
  return reading;
}

// A thread or a socket that is new began with nothing. What one used since the last reading is lost with it.
UsageSpan UsageMeter::between(const Reading& before, const Reading& after) {
  UsageSpan span{.from = before.at, .to = after.at};
  if (before.load && after.load) {
    span.load = {std::max(after.load->cpu - before.load->cpu, Micros()), after.load->memory_bytes};
    for (const auto& [id, total] : after.threads) {
      const auto earlier = before.threads.contains(id) ? before.threads.at(id) : UsageSpan::BusiestThread();
      const UsageSpan::BusiestThread since{total.ran - earlier.ran, total.waited - earlier.waited};
      const bool is_the_same = since.ran >= Micros() && since.waited >= Micros();  // Its id may have been reused.
      if (is_the_same && (!span.thread || since.ran > span.thread->ran)) span.thread = since;
    }
  }
  for (const auto& [socket, total] : after.drops) {
    const uint32_t since = total - (before.drops.contains(socket) ? before.drops.at(socket) : 0);  // It may wrap.
    span.dropped_packets = span.dropped_packets.value_or(0) + since;
  }
  return span;
}

void UsageMeter::measure() {
  const nanoseconds began = own_cpu_time();
  Reading reading = read();
  const bool is_first = !last_;
  const bool has_just_died = last_ && last_->load && !reading.load;
  if (last_ && !has_just_died) host_.measured(between(*last_, reading));
  last_ = std::move(reading);
  std::ignore = budget_.take(scheduler_.now(), 0);
  budget_.charge(std::chrono::duration<double, std::milli>(own_cpu_time() - began).count());
  // The budget does not put off a match's second reading, without which it would have no usage at all.
  timer_.after(is_first ? kPeriod : std::max(kPeriod, budget_.take(scheduler_.now(), 0)), [this] { measure(); });
}

}  // namespace fleet::game
