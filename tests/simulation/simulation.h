#pragma once

#include <set>

#include "service/fleet/service.h"
#include "simulation/shared_store.h"
#include "support/model_agent.h"

namespace fleet::test {

inline const std::string kApp = "app";

// One Discovery process.
struct Instance {
  Instance(World& world, SharedStore& shared, uint64_t seed, const std::function<Millis()>& delay)
      : process(world),
        store(world, process, shared, Random(seed).uuid(), delay),
        service(process, store, seed + 1, [](const Note&) {}) {}

  Process process;
  StoreClient store;
  service::Service service;
};

// One game server: an agent, and a game that plays by itself.
struct Container {
  explicit Container(World& world) : process(world), play(process) {}

  Process process;
  Timer play;
  std::unique_ptr<ModelAgent> agent;
  std::weak_ptr<Wire> wire;
  Time unreachable_until;
  bool acts_itself = false;  // What happens now has its cause inside the container.
};

struct Totals {
  int64_t matches = 0;
  int64_t backfills = 0;
  int64_t holds = 0;
  int64_t abandoned = 0;
  int64_t faults = 0;
};

// A fleet under faults, from one seed. It is checked after every step of an agent and every answer to a caller.
class Simulation {
 public:
  Simulation(uint64_t seed, Totals& totals) : random_(seed), totals_(totals) {}
  ~Simulation() {
    containers_.clear();
    instances_.clear();
  }

  std::string run();  // What went wrong first, if anything did.

 private:
  static constexpr int64_t kPlayers = 6;

  Millis between(Millis low, Millis high) { return Millis(random_.between(low.count(), high.count())); }
  Millis latency() { return between(0ms, random_.one_in(30) ? 300ms : 8ms); }
  size_t any(size_t count) { return static_cast<size_t>(random_.between(0, static_cast<int64_t>(count) - 1)); }
  void require(bool holds, const std::string& otherwise);

  void start_instance(size_t slot);
  void inject_fault();
  void cut_off(Container& container);
  void check_agreement();

  // container.cpp
  void start_container(size_t slot);
  void dial(Container& container, const std::function<void(Dialled)>& done);
  void play(Container& container);
  void watch_step(Container& container, session::Server& server, const session::Server::Event& event);

  // callers.cpp
  using Ask = std::function<void(service::Service&, const service::Answered&)>;
  void start_caller();
  void call(const Ask& ask, const service::Answered& answered);
  void poll_ticket(const TicketId& id);
  void tell(const std::string& name, const Json& answer);

  World world_;
  Random random_;
  Totals& totals_;
  SharedStore shared_;
  std::vector<std::unique_ptr<Instance>> instances_;  // Null while one is down.
  std::vector<std::unique_ptr<Container>> containers_;
  bool calm_ = false;
  std::string failure_;

  int64_t callers_ = 0;
  std::map<std::string, std::string> match_of_;  // By key or ticket.
  std::set<std::string> cancelled_;
  std::set<std::string> told_;
  std::map<std::string, std::string> granted_;  // With the context that the game got.
  std::set<std::string> ended_from_outside_;
};

}  // namespace fleet::test
