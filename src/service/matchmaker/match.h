#pragma once

#include "service/matchmaker/ticket.h"
#include "service/matchmaker/unmet_demand.h"
#include "wire/reports.h"

namespace fleet::matchmaker {

// A server that is in rotation. What it points to must not change for as long as the matchmaker has it.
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
  bool needs_version = false;
  const Offer* instead = nullptr;  // For a canary that has had its share: what the old revision could start.
};

using SharedHosts = std::shared_ptr<const std::vector<Host>>;  // In the order in which to fill them.

struct Match {
  std::vector<const Ticket*> tickets;  // Oldest first.
  const Host* host;
  bool backfill = false;
  std::vector<int64_t> teams;  // Of each ticket. Empty if the match has none.

  int64_t players() const;
  bool is_private() const;  // If any of its tickets is.
  Json context() const;     // What the game is told.
};

// What one turn of the matchmaker has made. Its matches point into the hosts that the turn had.
struct TurnResult {
  std::vector<Match> matches;
  std::vector<SharedTicket> matched;  // Owns their tickets, which the matchmaker has forgotten.
  std::optional<UnmetDemand> unmet;   // Absent if the turn only went on with searches.
  Time next_turn_at = kNever;         // If nothing changes before then.
  size_t searches_begun = 0;
  int64_t work = 0;
};

// Every turn that is due at one moment, as one plan. Tickets come oldest first.
TurnResult plan(const std::vector<const Ticket*>& tickets, const std::vector<Host>& hosts, Time now);

}  // namespace fleet::matchmaker
