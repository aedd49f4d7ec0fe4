#pragma once

#include "base/work_queue.h"
#include "service/instances/request_router.h"
#include "service/registry/history_recorder.h"
#include "service/registry/server_registry.h"

namespace fleet::service {

// Writes the records of the servers whose sockets we hold, each with the entries that explain it, and tries again what
// the store did not take.
class ServerRecordWriter {
 public:
  static constexpr Millis kCasualDelay = 250ms;
  // Past 2,000 a second, what can wait does, so that labels and lists grow stale before grants grow slow.
  static constexpr size_t kCasualWritesInATurn = 4;
  static constexpr Millis kCasualTurn = 2ms;
  static constexpr size_t kMaxUnwrittenEntries = 8192;  // These two are for each server.
  static constexpr size_t kMaxUnwrittenBytes = 32 << 20;

  explicit ServerRecordWriter(Context& context);

  // What goes with the next write. False if too much waits. `kept` is called once all so far is stored, unless a later
  // one has taken its place.
  bool add(const PeerAddress& server, int64_t owner_revision, std::vector<store::Entry> entries, Task kept = nullptr);
  void write(const PeerAddress& server, int64_t owner_revision);
  void write_later(const PeerAddress& server, int64_t owner_revision);
  void hurry(const PeerAddress& server);  // If a write waits.
  Millis lag() const { return due_.lag(); }

 private:
  struct PendingWrite {
    int64_t owner_revision = 0;
    // Numbered as they came, which failed writes keep: a match's start is left out if it follows its end.
    std::map<uint64_t, store::Entry> entries;
    size_t bytes = 0;
    Task kept;
    uint64_t kept_number = 0;
  };

  PendingWrite& unwritten_of(const PeerAddress& server, int64_t owner_revision);
  void commit(const PeerAddress& server, Transaction with, PendingWrite unwritten);
  void try_again(const PeerAddress& server, PendingWrite sent);
  void write_due(const std::vector<PeerAddress>& servers);

  Context& context_;
  std::map<PeerAddress, PendingWrite> unwritten_;
  uint64_t last_number_ = 0;
  WorkQueue<PeerAddress> due_{
      context_.scheduler, {kCasualWritesInATurn, kCasualTurn}, std::bind_front(&ServerRecordWriter::write_due, this)};
};

}  // namespace fleet::service
