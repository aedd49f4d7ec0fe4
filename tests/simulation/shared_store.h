#pragma once

#include "service/store/store.h"
#include "support/wire.h"

namespace fleet::test {

class StoreClient;

// What Redis is to real instances: one order of commits, at the far end of connections that lag and break.
struct SharedStore {
  std::map<std::string, store::Record> records;
  int64_t revision = 0;
  std::map<std::string, StoreClient*> clients;
  Time down_until;
};

class StoreClient final : public store::Store {
 public:
  StoreClient(World& world, Process& process, SharedStore& shared, std::string instance,
              const std::function<Millis()>& delay);
  ~StoreClient() override;

  void open() override;
  void commit(store::Transaction transaction, Done done) override;
  void sync(std::function<void(bool)> done) override;
  void send(const std::string& instance, std::string message) override;

  void stall(bool upward, Millis duration) { (upward ? up_ : down_).stall(duration); }
  void disconnect();  // What was sent may have been committed.

 private:
  void execute(const store::Transaction& transaction);
  void answer(store::Outcome outcome);

  Process& process_;
  SharedStore& shared_;
  Lane up_;
  Lane down_;
  std::deque<Done> awaited_;
  Timer redial_;
};

}  // namespace fleet::test
