#pragma once

#include "service/allocation/demand.h"
#include "service/matchmaker/matchmaker.h"
#include "service/tickets/host_copies.h"
#include "service/tickets/tickets.h"

namespace fleet::service {

// On the instance that leads an app, tells the app's matchmaker what has changed, has the worker run its turns, and
// starts the matches that they make.
class Matching {
 public:
  static constexpr Millis kRefusalCooldown = 1s;  // For a server that refused although its status had room.

  Matching(Context& context, Instances& instances, AppSettings& app_settings, AllocationClaims& claims,
           Tickets& tickets, Demand& demand);

 private:
  struct App {
    explicit App(Scheduler& scheduler) : timer(scheduler) {}
    Timer timer;
    bool is_in_turn = false;  // Until the turn's matches are started. The worker may be using the next two.
    std::unique_ptr<matchmaker::Matchmaker> matchmaker;  // Null unless we lead.
    matchmaker::TurnResult plan;
    Time next_turn = kNever;  // That was asked for during this one.
    matchmaker::Changes changes;
    HostCopies hosts;
    Time hosts_stale_at;  // From then on, the matchmaker's hosts are not the index's.
    Time hosts_cooldown_until;
    std::set<TicketId> claiming;  // In the queue still, but on their way to a match.
    std::map<ServerId, Time> refusing;
    // By deployment that matches wait for: when its canary gets them after all, if its old revision has taken none.
    std::map<std::string, Time> canary_spared_until;
    int64_t servers_wanted = 0;
    Time wanted_at;
  };

  App& state_of(const std::string& app) { return apps_.try_emplace(app, context_.scheduler).first->second; }
  void schedule(const std::string& app, Time time);
  void tell_matchmaker(const std::string& app, matchmaker::SharedTicket ticket, bool is_waiting);
  void give_back(const std::string& app, const TicketId& id);
  void schedule_new_hosts(const std::string& app);
  void run_turn(const std::string& app);
  Canaries::SharedOffer instead_of(const std::string& app, const Server& server);
  void time_spared_canaries(const std::string& app, const Waiting& unplaced);
  matchmaker::SharedHosts list_hosts(const std::string& app);
  void carry_out(const std::string& app);
  void end_turn(const std::string& app);
  bool still_fits(const std::string& app, const matchmaker::Match& match, const Server& server) const;
  const Server* server_for(const std::string& app, const matchmaker::Match& match);
  void start(const std::string& app, const matchmaker::Match& match, const Server& server);
  void report_demand(const std::string& app, const matchmaker::UnmetDemand& unmet);

  Context& context_;
  Instances& instances_;
  AppSettings& app_settings_;
  AllocationClaims& claims_;
  Tickets& tickets_;
  Demand& demand_;
  std::map<std::string, App> apps_;
};

}  // namespace fleet::service
