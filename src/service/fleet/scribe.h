#pragma once

#include "service/fleet/annals.h"
#include "service/fleet/roster.h"
#include "service/fleet/switchboard.h"

namespace fleet::service {

// Writes the records of the servers whose sockets we hold, each with the entries that explain it, and tries again what
// the store did not take.
class Scribe {
 public:
  static constexpr Millis kCasualDelay = 250ms;
  // Past 2,000 a second, what can wait does, so that labels and lists grow stale before grants grow slow.
  static constexpr size_t kCasualWritesInATurn = 4;
  static constexpr Millis kCasualTurn = 2ms;
  static constexpr size_t kMaxUnwrittenEntries = 8192;  // These two are for each server.
  static constexpr size_t kMaxUnwrittenBytes = 32 << 20;

  explicit Scribe(Context& context);

  // What goes with the next write. False if too much waits. `kept` is called once all so far is stored, unless a later
  // one has taken its place.
  bool add(const Address& server, int64_t owner_revision, std::vector<store::Entry> entries, Task kept = nullptr);
  void write(const Address& server, int64_t owner_revision);
  void write_later(const Address& server, int64_t owner_revision);
  void hurry(const Address& server);  // If a write waits.
  Millis lag() const;                 // How far past its time the oldest waiting write is.

 private:
  struct Unwritten {
    int64_t owner_revision = 0;
    std::vector<store::Entry> entries;
    size_t bytes = 0;
    Task kept;
  };

  Unwritten& unwritten_of(const Address& server, int64_t owner_revision);
  void commit(const Address& server, Transaction with, Unwritten unwritten);
  void write_waiting();
  void write_due();

  Context& context_;

  std::map<Address, Unwritten> unwritten_;
  std::map<Address, Time> due_at_;
  std::set<std::pair<Time, Address>> line_;
  Timer timer_;
};

}  // namespace fleet::service
