#pragma once

#include <vector>

#include "service/matchmaker/ticket.h"
#include "wire/reports.h"

namespace fleet::matchmaker {

// A server that is in rotation. It points into the index, which must not change during a run.
struct Host {
  const wire::Identity* identity;
  const wire::Meta* meta;
  std::string_view location;
  int64_t free_sessions = 0;
  const wire::Joinable* joinable = nullptr;
  int64_t open_seats = 0;  // What a backfill could take now.
  int64_t free_seats = 0;
  bool last_resort = false;
  bool is_private = false;
};

struct Match {
  std::vector<const Ticket*> tickets;  // Oldest first.
  const Host* host;
  bool backfill = false;

  int64_t players() const;
  bool is_private() const;                                // If any of its tickets is.
  std::vector<int64_t> teams() const;                     // Of each ticket. Empty if the match has none.
  Json context(const std::vector<int64_t>& teams) const;  // What the game is told.
};

struct Plan {
  std::vector<Match> matches;
  std::vector<const Ticket*> left;
  int64_t servers_wanted = 0;                // Further matches that would form if there were servers.
  Time reconsider_at = kNever;               // When waiting alone may change the outcome.
  wire::ByName<int64_t> wanted_by_location;  // Of those wanted, the ones whose players have a best one.
};

// The whole matchmaker. Tickets come oldest first, and hosts in the order in which to fill them.
Plan plan(const std::vector<const Ticket*>& tickets, const std::vector<Host>& hosts, Time now);

}  // namespace fleet::matchmaker
