#pragma once

#include "service/store/shared_store.h"
#include "simulation/model_history.h"
#include "support/wire.h"

namespace fleet::test {

class StoreClient;

// What Redis is to real instances: one order of commits, at the far end of connections that lag and break.
struct StoreServer {
  // All that a snapshot has.
  struct Data {
    std::map<std::string, store::Record> records;
    ModelHistory history;
    int64_t last_revision = 0;
    store::SharedStore::Span span;
  };

  void return_with(Data older);
  void lose_data() { return_with({.span = {.since = revision + 1}}); }

  Data data;
  int64_t revision = 0;  // Goes on rising through a loss, as one that is taken from a clock does.
  int64_t epoch = 1;
  std::optional<Time> epoch_began = Time();  // When the first instance greeted it. The first epoch is an old one.
  Time restored_at;
  std::map<std::string, StoreClient*> clients;
  Time down_until;

  // For the simulation, which judges the instances by them.
  std::function<void(const store::Store::Changes&)> committed = [](const auto&) {};
  Task served = [] {};  // An instance has read the data, and will serve from it.
};

class StoreClient final : public store::SharedStore {
 public:
  StoreClient(World& world, Process& process, StoreServer& server, std::string instance,
              const std::function<Millis()>& delay);
  ~StoreClient() override;

  void open() override;
  void commit(store::Transaction transaction, Done done) override;
  void sync(std::function<void(bool)> done) override;
  void send(const std::string& instance, std::string message) override;

  void scan(const store::Scan& scan, store::Scanned done) override;

  void stall(bool upward, Millis duration) { (upward ? up_ : down_).stall(duration); }
  bool is_stalled() const { return up_.is_stalled() || down_.is_stalled(); }
  void disconnect();  // What was sent may have been committed.
  void sever();       // What the server has sent still arrives, and then nothing does, with no word of why.

 private:
  void greet(std::function<void(const Epoch&)> done) override;
  void put_back(const std::string& epoch, Changes records, Task done) override;
  void load(const std::string& epoch, std::optional<Span> restored, std::function<void(store::Records)> done) override;

  void ask(const std::string& epoch, Task at_server);
  void forget_expired();
  void execute(const store::Transaction& transaction);
  void publish(const Changes& changes, const StoreClient* writer);
  void answer(store::Outcome outcome);
  void time_out_soon();

  Process& process_;
  StoreServer& server_;
  Lane up_;
  Lane down_;
  bool severed_ = false;
  std::deque<Done> awaited_;
  Timer redial_;
  Timer watchdog_;
};

}  // namespace fleet::test
