#pragma once

#include "service/planner/place.h"

namespace fleet::planner {

// Where machines can be rented, as Discovery's config has it.
struct MachineGroup {
  static constexpr size_t kMaxGroups = 32;  // In each app.
  static constexpr int64_t kMaxMachines = 1000;

  std::string name;
  std::vector<std::string> command;
  std::string discovery_url;
  Place place;  // What each of its machines is expected to be.
  std::optional<int64_t> slots;
  int64_t min = 0;
  int64_t max = 0;
  int64_t spare = 0;
  Seconds idle_time = 300s;
  Seconds join_timeout = 600s;
};

std::vector<MachineGroup> read_machine_groups(const Field& list);

// How a group has fared, as the store keeps it.
struct MachineGroupRecord {
  // What has gone wrong in a row, and so how long to wait.
  struct Failures {
    int64_t count = 0;
    Time last_at;
    std::string words;

    void add(std::string what, Time now) { *this = {count + 1, now, std::move(what)}; }
    Time retry_at(Millis longest) const {
      return count == 0 ? Time() : last_at + std::min<Millis>(5s * (1 << std::min<int64_t>(count - 1, 16)), longest);
    }
    static void fields(auto& self, auto& field) { field("count", self.count)("at", self.last_at)("words", self.words); }
  };

  Time listed_at;  // When its last good list was asked for.
  Failures lists;
  Failures adds;                       // With machines that never joined.
  std::vector<std::string> strangers;  // Some names in that list which are not ours.
  wire::ByName<Failures> misfits;      // What its machines could not run, by deployment and revision.
  Millis boot_time = 120s;             // Of the last machine that joined.
  Millis spent{};                      // By those that have gone.

  static void fields(auto& self, auto& field) {
    field("listed_at", self.listed_at)("lists", self.lists)("adds", self.adds)("strangers", self.strangers);
    field("misfits", self.misfits)("boot_ms", self.boot_time)("spent_ms", self.spent);
  }
};

}  // namespace fleet::planner
