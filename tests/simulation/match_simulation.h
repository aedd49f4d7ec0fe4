#pragma once

#include <set>

#include "simulation/backend.h"
#include "support/model_agent.h"

namespace fleet::test {

// One game server: an agent, and a game that plays by itself.
struct Container {
  enum class Counting : uint8_t { by_game, by_console, never };

  explicit Container(World& world) : process(world), play(process) {}

  Process process;
  Timer play;
  std::string address;
  config::Config config;
  Counting counting = Counting::by_game;
  std::unique_ptr<ModelAgent> agent;
  std::weak_ptr<Wire> wire;
  Time unreachable_until;
  Time cut_at = kNever;  // Its wire was.

  // The simulation's own account, against which the agent's decisions are judged.
  int64_t players = 0;  // As last counted.
  bool count_is_known = false;
  Time last_not_empty;          // When someone was last here or on their way, or might have been.
  Time stop_deadline = kNever;  // That an operator has set, by stopping the container.
  bool acts_itself = false;     // What happens now has its cause in the game.
};

struct Totals {
  int64_t matches = 0;
  int64_t backfills = 0;
  int64_t holds = 0;
  int64_t places = 0;
  int64_t abandoned = 0;
  int64_t moved = 0;
  int64_t faults = 0;
  int64_t data_losses = 0;
  int64_t pauses = 0;
  int64_t hang_ups = 0;
  int64_t emptied = 0;
  int64_t departures = 0;

  std::string describe() const {
    return cat(faults, " faults, ", data_losses, " losses of the store's data, ", pauses, " pauses of Discovery, ",
               hang_ups, " hang-ups, ", matches, " matches, ", backfills, " backfills, ", holds, " holds, ", places,
               " places on lists, ", abandoned, " abandoned grants ended, ", moved,
               " calls moved from a silent server, ", emptied, " matches ran empty, ", departures, " containers left");
  }
};

// A fleet under faults, from one seed. It is checked after every step of an agent and every answer to a caller.
class MatchSimulation : Backend {
 public:
  // With `games_load`, a game takes its time to say that it has loaded a match, and may never do so.
  MatchSimulation(uint64_t seed, Totals& totals, bool games_load)
      : Backend(seed), totals_(totals), games_load_(games_load) {
    snapshots_ = {.long_outage = service::AllocationClaims::kAbandonAfter, .may_outlast_every_instance = true};
    committed_ = std::bind_front(&MatchSimulation::watch_claim, this);
  }
  ~MatchSimulation() {
    containers_.clear();
    instances_.clear();
  }

  std::string run();  // What went wrong first, if anything did.

 private:
  static constexpr int64_t kPlayers = 6;
  static constexpr auto kList = "guests";

  void operate();
  // For what is promised only while the store, or some instance, remembers every key.
  void require_unless_forgotten(bool holds, const std::string& otherwise) {
    require(holds || has_forgotten_, otherwise);
  }
  void check_agreement();

  // history.cpp
  void check_history();

  // faults.cpp
  void inject_fault();
  void ask_again_after_loss();
  void cut_off(Container& container);
  void silence_machine(size_t slot);
  void pause_instance();

  // container.cpp
  void start_container(size_t slot);
  void dial(Container& container, const std::function<void(Dialled)>& done);
  void play(Container& container);
  void load_matches(session::Server& game);
  void count_players(Container& container, session::Server& game);

  // promises.cpp
  void watch_step(Container& container, session::Server& server, const session::Server::Event& event);
  void judge_stop(Container& container);

  // deadlines.cpp
  void watch_claim(const std::string& key, const store::Record& record);
  void check_second_choice(const std::string& key, const ServerId& server);
  void check_wait(const std::string& key);
  service::Answered in_time(const Instance& instance, service::Answered answered);
  bool was_discovery_well_since(Time time) const {
    return std::max({struck_at_, paused_at_, store_troubled_until_}) < time;
  }

  // agones_requests.cpp
  void ask_for_place(const std::string& name);
  void hear_of_place(const std::string& name, const Json& answer);
  void note_place(Container& container, const session::Server& server, bool started_session);
  void check_places();

  // callers.cpp
  using Ask = std::function<void(service::Service&, const service::Answered&)>;
  void start_caller();
  void allocate(const std::string& key, const wire::Allocate& request);
  void allocate_and_hang_up(const std::string& key, const wire::Allocate& request);
  void queue_ticket(const matchmaker::Ticket& ticket);
  void call(const Ask& ask, const service::Answered& answered, const std::string& claim = "");
  void poll_ticket(const TicketId& id, int64_t created_at);
  void tell(const std::string& name, const Json& answer);

  Totals& totals_;
  const bool games_load_;
  std::vector<std::unique_ptr<Container>> containers_;

  Time paused_at_;  // When an instance last was, and the store had all that it had sent.
  Time resumed_at_;

  int64_t callers_ = 0;
  std::map<std::string, wire::Allocate> requests_;  // By key.
  std::map<std::string, std::string> match_of_;     // By key or ticket.
  std::set<std::string> cancelled_;
  std::map<TicketId, int64_t> tickets_created_at_;
  std::set<std::string> told_;
  std::set<std::string> unloaded_;
  std::map<std::string, std::string> granted_;  // With the context that the game got.
  std::set<std::string> ended_from_outside_;
  std::map<std::string, std::string> run_of_session_;  // Which run of an agent had it.

  // The latest claim under each key, as the store saw it.
  struct Claim {
    std::string era;
    Time since;
    Time until = kNever;
  };
  std::map<std::string, Claim> claims_;

  // Places on a list, by the name of their caller and the server.
  struct Place {
    std::vector<std::string> sessions;  // That ran when it was given.
    bool started_one = false;
    bool told = false;
  };
  std::map<std::pair<std::string, std::string>, Place> places_;

  // Callers that hang up, by the context that they sent.
  struct Impatient {
    bool is_waiting = true;
    bool went_before_claim = false;
  };
  std::map<std::string, Impatient> impatient_;
  std::set<std::string> may_go_untold_;  // Granted while the caller waited: its answer can be lost on the way.
};

}  // namespace fleet::test
