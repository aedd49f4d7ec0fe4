#pragma once

#include "service/control_plane.h"
#include "simulation/store_server.h"

namespace fleet::test {

inline const std::string kApp = "app";
inline const service::Principal kBackend = service::Principal::backend_of(kApp);

// One Discovery process.
struct Instance {
  Instance(World& world, StoreServer& server, uint64_t seed, const std::function<Millis()>& delay)
      : process(world),
        store(world, process, server, Random(seed).uuid(), delay),
        service(process, store, Random(seed + 1), [](const LogEntry&) {}),
        control(service, {[this] { return service.context.random.uuid(); },
                          [](std::string_view token) { return std::string(token); }}) {}

  Process process;
  StoreClient store;
  service::Service service;
  service::ControlPlane control;
  std::unique_ptr<deployments::Provider> pods;  // In a world with a cluster.
};

// What the simulations share: a world from one seed, with Discovery's instances, their store, and what befalls those.
class Backend {
 public:
  static inline bool is_traced = false;  // Each write to the store is printed, with what the simulation does.

 protected:
  explicit Backend(uint64_t seed);

  static constexpr Millis kLongestLatency = 300ms;

  Millis between(Millis low, Millis high) { return Millis(random_.between(low.count(), high.count())); }
  Millis latency() { return between(0ms, random_.one_in(30) ? kLongestLatency : 8ms); }
  size_t any(size_t count) { return static_cast<size_t>(random_.between(0, static_cast<int64_t>(count) - 1)); }
  void require(bool holds, const std::string& otherwise);
  void trace(std::string_view what) const;

  void start_instance(size_t slot);
  void kill_instance(size_t slot, Millis down_for);
  void replace_store(StoreServer::Data other);  // While no instance runs.
  bool strike_discovery();                      // True if the store has lost its data.

  uint64_t seed_;
  World world_;
  Random random_;
  StoreServer store_;
  std::vector<std::unique_ptr<Instance>> instances_;  // Null while one is down.
  std::function<void(Instance&)> equip_;              // Adds to each new instance, before its store opens.
  Time restoring_until_;
  Time struck_at_;             // When Discovery or its store last was.
  Time store_troubled_until_;  // Some instance may be without it until then.
  std::function<void(const std::string& key, const store::Record& record)> committed_ = [](const auto&, const auto&) {};
  // In some worlds the store returns from a snapshot where in others it would return empty.
  struct Snapshots {
    Millis long_outage = 8s;
    bool may_outlast_every_instance = false;
  } snapshots_;
  bool has_forgotten_ = false;             // It has done so, and no instance was left to put back the rest.
  std::set<std::string> claims_in_doubt_;  // The ids of those that were open in any data that it came back with.
  std::string claim_in_snapshot_;          // The one at which the latest was taken.
  bool calm_ = false;
  std::string failure_;

 private:
  bool lose_data();
  bool has_snapshots() const { return seed_ % 4 == 3; }
  void note_commit(const store::Store::Changes& changes);
  void note_open_claims();
  void return_from_snapshot();
  void check_for_old_records();

  std::optional<StoreServer::Data> snapshot_;
  std::map<std::string, int64_t> last_revision_of_;
};

}  // namespace fleet::test
