#pragma once

#include "service/store/store.h"

namespace fleet::store {

// A store on a server that several instances share, and that may come back without its data. That begins a new epoch.
// Each instance then puts back what its own copy holds, and none serves until all have had time to.
class SharedStore : public Store {
 public:
  static constexpr Millis kPatience = 3s;  // With a server that says nothing.
  static constexpr Millis kRedialDelay = 200ms;
  // An instance whose sockets have gone silent needs a second until its next write, its patience, and a redial.
  static constexpr Millis kGrace = 6s;
  static constexpr Millis kQuiet = 2s;  // After the last records that anyone put back.
  static constexpr size_t kBatchRecords = 200;
  static constexpr size_t kBatchBytes = 1 << 20;

  SharedStore(Scheduler& scheduler, std::string instance) : Store(scheduler, std::move(instance)), wait_(scheduler) {}

 protected:
  struct Epoch {
    std::string id;
    Millis age;
    Millis since_restore;
  };

  void connected();     // Takes it from there to being available.
  void disconnected();  // No callback of those below may run after this.

  // The last two lose the connection if the epoch has ended.
  virtual void greet(std::function<void(const Epoch&)> done) = 0;
  virtual void put_back(const std::string& epoch, Changes records, Task done) = 0;  // Those that are newer.
  virtual void load(const std::string& epoch, std::function<void(Records)> done) = 0;
  virtual void waits(Millis /*time*/) {}

  const std::string& epoch() const { return epoch_; }

 private:
  void greeted(const Epoch& epoch);
  void restore();

  std::string epoch_;  // That our copy is of.
  std::string restoring_to_;
  std::vector<Row::Held> unrestored_;
  Timer wait_;
};

}  // namespace fleet::store
