#pragma once

#include "service/store/store.h"

namespace fleet::store {

// A store on a server that several instances share, and that may come back with older data or none. That begins a new
// epoch. Each instance then puts back what its own copy holds, erases what it knows to have gone, and none serves until
// all have had time to.
class SharedStore : public Store {
 public:
  static constexpr Millis kTimeout = 3s;  // With a server that says nothing.
  static constexpr Millis kRedialDelay = 200ms;
  // An instance whose sockets have gone silent needs a second until its next write, its timeout, and a redial.
  static constexpr Millis kGrace = 6s;
  static constexpr Millis kQuiet = 2s;  // After the last records that anyone put back.
  static constexpr size_t kBatchRecords = 200;
  static constexpr size_t kBatchBytes = 1 << 20;
  static constexpr Millis kErasureLifetime = 600s;

  SharedStore(Scheduler& scheduler, std::string instance) : Store(scheduler, std::move(instance)), wait_(scheduler) {}

  const std::string& era() const override { return epoch_; }

  // The revisions of which a copy has missed none. Erasures run out, so this is how an older copy is told apart: a
  // record that has such a revision, and that the copy lacks, has gone for good.
  struct Span {
    int64_t since = 0;
    int64_t through = 0;

    bool covers(int64_t revision) const { return since <= revision && revision <= through; }
  };

 protected:
  struct Epoch {
    std::string id;
    Millis age;
    Millis since_restore;
    Span span;  // Of the server's data as it is now.
  };

  void connected();     // Takes it from there to being available.
  void disconnected();  // No callback of those below may run after this.

  // The last two lose the connection if the epoch has ended.
  virtual void greet(std::function<void(const Epoch&)> done) = 0;
  // The server takes those that are newer than its own, and those that it lacks and does not know to have gone.
  virtual void put_back(const std::string& epoch, Changes records, Task done) = 0;
  // `restored` is the span of a copy that has just been put back whole. The server adds it to its own before it is
  // read, and keeps the other instances waiting meanwhile.
  virtual void load(const std::string& epoch, std::optional<Span> restored, std::function<void(Records)> done) = 0;
  virtual void waits(Millis /*time*/) {}

  bool has_copy() const { return !epoch_.empty(); }

 private:
  void greeted(const Epoch& epoch);
  void restore();
  void erase_what_has_gone();

  std::string epoch_;  // That our copy is of.
  Span span_;          // Of our copy, when it was loaded.
  std::string restoring_to_;
  bool has_found_what_has_gone_ = false;
  std::vector<Row::Held> unrestored_;
  Timer wait_;
};

}  // namespace fleet::store
