#pragma once

#include <algorithm>
#include <array>

#include "base/text.h"
#include "service/store/history.h"

namespace fleet::history {

inline constexpr auto kEventTypes = std::to_array<std::string_view>(
    {"match.started",     "match.ended",    "ticket.matched",      "ticket.expired",   "server.joined",
     "server.left",       "server.crashed", "rollout.started",     "rollout.canary",   "rollout.released",
     "rollout.completed", "rollout.failed", "rollout.rolled_back", "rollout.removing", "change.deployment",
     "change.build",      "change.config",  "change.server",       "change.node",      "change.launch",
     "change.settings"});

// Which events a reader wants: types, or groups such as "match.*". With none, all.
class EventFilter {
 public:
  Result<> add(std::string_view wanted) {
    const size_t before = openings_.size();
    for (const std::string_view type : kEventTypes) {
      const bool fits = wanted.ends_with('*') ? type.starts_with(wanted.substr(0, wanted.size() - 1)) : type == wanted;
      if (fits) openings_.push_back(cat(R"({"type":")", type, "\""));
    }
    if (openings_.size() > before) return {};
    return Error{cat("is no type of event; the nearest is \"", nearest(wanted.substr(0, 100), kEventTypes), "\"")};
  }

  bool admits(const store::ScanRow& event) const {
    const auto opens_it = [&](const std::string& opening) { return event.texts.front().starts_with(opening); };
    return !event.texts.empty() && (openings_.empty() || std::ranges::any_of(openings_, opens_it));
  }

  bool operator==(const EventFilter&) const = default;

 private:
  std::vector<std::string> openings_;  // An event's text begins with its type.
};

// A cursor is text, since it is too large for JavaScript's numbers.
inline std::string with_cursor(const store::ScanRow& event) {
  return cat(R"({"cursor":")", event.seq, "\",", std::string_view(event.texts.front()).substr(1));
}

// Few bytes at a time, since a reader that stalls keeps all that was read for it.
inline store::Scan events_after(const std::string& app, store::Seq cursor, size_t limit) {
  return {.app = app, .tag = std::string(store::kEventTag), .after = cursor, .limit = limit, .enough_bytes = 256 << 10};
}

// Where the next scan starts.
inline store::Seq cursor_after(const store::ScanResult& scan_result, store::Seq cursor) {
  return scan_result.has_more ? scan_result.found.back().seq : std::max(cursor, scan_result.head);
}

}  // namespace fleet::history
