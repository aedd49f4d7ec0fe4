#pragma once

#include "sdk/flat_context.h"
#include "sdk_gamelift/lineup.h"
#include "session/admissions.h"
#include "session/view.h"

namespace fleet::sdk_gamelift {

// One match, in GameLift's words.
class GameSession {
 public:
  GameSession(session::SharedView view, int64_t seats, std::vector<std::string> team_names);

  const AllocationId& id() const { return view_->stage.session; }
  std::string arn() const;
  int64_t seats() const { return seats_; }

  Json creation() const;  // These two are pushed.
  Json update(std::string_view reason) const;

  // The answer to DescribePlayerSessions.
  Json describe_players(const std::vector<session::Admission>& all, const Field& request) const;
  // What StartMatchBackfill asks for. `room`: seats that the server has beside its players.
  wire::Joinable read_backfill(const Field& request, int64_t room);

  Lineup lineup;
  std::string backfill_ticket;  // The newest.

 private:
  Json common_fields() const;
  Json whereabouts() const;

  session::SharedView view_;  // As the match began.
  sdk::FlatContext context_;
  int64_t seats_;
  std::string queue_ = "default";
};

}  // namespace fleet::sdk_gamelift
