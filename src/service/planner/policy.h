#pragma once

#include "service/planner/schedule.h"
#include "wire/status.h"

namespace fleet::planner {

// A count, or a percentage of something.
struct Amount {
  int64_t value = 0;
  bool is_percent = false;

  int64_t of(int64_t whole) const { return is_percent ? ((whole * value) + 99) / 100 : value; }
  bool operator==(const Amount&) const = default;
};

struct Scale {
  static constexpr int64_t kMaxServers = 100'000;

  Amount ready{1};
  bool is_auto = false;         // In place of `ready`, the buffer is whatever meets the next.
  double no_wait_percent = 99;  // Of the matches, which are to find a server at once.
  int64_t min_ready = 1;        // For that, and for a share.
  std::string counter;          // If `ready` is room in it, and not idle servers.
  int64_t min = 0;
  int64_t max = 50;
  Seconds down_after = 120s;
  std::optional<int64_t> schedule_entry;  // Which one this is from, if any.

  int64_t buffer(int64_t used) const;  // The least, if it is automatic.
  bool operator==(const Scale&) const = default;
};

// One pool's scale through time. The first entry that is active wins.
struct Schedule {
  static constexpr size_t kMaxEntries = 32;

  Scale usual;
  std::vector<std::pair<Period, Scale>> entries;

  bool operator==(const Schedule&) const = default;
};

// The keys of a deployment that can change without a new revision.
struct Policy {
  static constexpr size_t kMaxLocations = 100;

  Json written;  // As its file has them, so that a location goes on following the keys that it does not override.
  wire::ByName<Schedule> schedules;  // By location. With no `locations` there is one, "", for any node.
  wire::ByName<Scale> pools;         // What each of those comes to, as of follow_schedules().
  Amount surge{25, true};
  int64_t canary_percent = 0;
  Seconds ready_timeout = 300s;
  Seconds trial_time = 10s;                   // For a revision that would replace a good one.
  Seconds keep_previous = 0s;                 // How long after a release the version before it can still be started.
  std::optional<int64_t> max_usage_increase;  // In percent.

  bool is_anywhere() const { return pools.begin()->first.empty(); }
  const Scale* scale_at(std::string_view location) const;
  Time follow_schedules(Time now);  // Answers when to do so again.
};

Policy read_policy(const Field& deployment);
// With the keys of `change` laid over its `scale`, or over those of the `location` that it names. They win over a
// schedule's.
Result<Policy> rescaled(const Policy& policy, const Json& change);

Json to_json(const Amount& amount);
Json to_json(const Scale& scale);

}  // namespace fleet::planner
