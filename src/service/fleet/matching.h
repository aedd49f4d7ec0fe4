#pragma once

#include "service/fleet/round.h"
#include "service/fleet/tickets.h"

namespace fleet::service {

// Runs the matchmaker whenever tickets or servers change, on the instance that leads the app, and acts on its plan.
class Matching {
 public:
  static constexpr Millis kRefusalRest = 1s;  // For a server that refused although its status had room.

  static Key refusal_key(const std::string& app, const ServerId& server) {
    return {"backfill_refusal", app, server.str()};
  }

  Matching(Context& context, Cluster& cluster, Directives& directives, Attempts& attempts, Tickets& tickets,
           Demand& demand);

 private:
  struct App {
    explicit App(Scheduler& scheduler) : timer(scheduler) {}
    Timer timer;
    Time rests_until;
    std::optional<Round> round;  // While one is being planned, or its matches started.
    Time next_round = kNever;    // That was asked for meanwhile.
    std::set<TicketId> claiming;
    std::map<ServerId, Time> refusing;
    int64_t servers_wanted = 0;
    Time wanted_at;
  };

  App& state_of(const std::string& app) { return apps_.try_emplace(app, context_.scheduler).first->second; }
  void schedule(const std::string& app, Time time);
  void run(const std::string& app);
  std::vector<matchmaker::Host> hosts_of(const std::string& app);
  void carry_out(const std::string& app);
  void end_round(const std::string& app);
  bool still_fits(const std::string& app, const matchmaker::Match& match, const Server& server) const;
  const Server* server_for(const std::string& app, const matchmaker::Match& match);
  void start(const std::string& app, const matchmaker::Match& match);
  void report_demand(const std::string& app, const matchmaker::Plan& plan);

  Context& context_;
  Cluster& cluster_;
  Directives& directives_;
  Attempts& attempts_;
  Tickets& tickets_;
  Demand& demand_;
  std::map<std::string, App> apps_;
};

}  // namespace fleet::service
