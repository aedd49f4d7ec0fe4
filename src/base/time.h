#pragma once

#include <chrono>
#include <cstdint>

namespace fleet {

using namespace std::chrono_literals;

using Millis = std::chrono::milliseconds;
using Seconds = std::chrono::seconds;

// Counts from the Unix epoch, but never jumps: see io::now().
using Time = std::chrono::sys_time<Millis>;

inline constexpr Time kNever = Time::max();

constexpr int64_t epoch_ms(Time time) { return time.time_since_epoch().count(); }

// Rounds up, so that something with any time left never reads as 0.
constexpr int64_t whole_seconds(Millis duration) { return std::chrono::ceil<Seconds>(duration).count(); }

}  // namespace fleet
