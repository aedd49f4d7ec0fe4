#include "service/fleet/scribe.h"

namespace fleet::service {

Scribe::Scribe(Context& context, Kept kept) : context_(context), kept_(std::move(kept)), timer_(context.scheduler) {
  context.store.on_available([this] { write_waiting(); });
}

Scribe::Unwritten& Scribe::unwritten_of(const Address& server, int64_t owner_revision) {
  Unwritten& unwritten = unwritten_[server];
  if (owner_revision > unwritten.owner_revision) {
    unwritten.owner_revision = owner_revision;
    unwritten.reports_through = 0;  // They are sent again on the new socket.
  }
  return unwritten;
}

bool Scribe::add(const Address& server, int64_t owner_revision, std::vector<store::Entry> entries,
                 int64_t reports_through) {
  if (entries.empty() && reports_through == 0) return true;
  Unwritten& unwritten = unwritten_of(server, owner_revision);
  for (store::Entry& entry : entries) unwritten.bytes += unwritten.entries.emplace_back(std::move(entry)).text.size();
  if (owner_revision == unwritten.owner_revision)
    unwritten.reports_through = std::max(unwritten.reports_through, reports_through);
  return unwritten.entries.size() <= kMaxUnwrittenEntries && unwritten.bytes <= kMaxUnwrittenBytes;
}

void Scribe::write(const Address& server, int64_t owner_revision) {
  unwritten_of(server, owner_revision);
  if (!context_.store.available()) return;
  Unwritten unwritten = std::move(unwritten_.extract(server).mapped());
  Transaction with;
  if (const Server* known = context_.fleets[server.app].find(server.server)) {
    with.expect(Roster::owner_key(server.app, server.server), unwritten.owner_revision);
    with.put(Roster::record_key(server.app, server.server), to_json(*known));
  }
  commit(server, std::move(with), std::move(unwritten));
}

void Scribe::commit(const Address& server, Transaction with, Unwritten unwritten) {
  with.entries = unwritten.entries;
  if (with.writes.empty() && with.entries.empty()) return;
  context_.store.commit(std::move(with), [this, server, sent = std::move(unwritten)](Outcome outcome) mutable {
    // The server is no longer ours, but what it told us is still true.
    if (outcome == Outcome::conflict) return commit(server, {}, std::move(sent));
    const auto waiting = unwritten_.find(server);
    const bool may_skip_some = waiting != unwritten_.end() && !waiting->second.entries.empty();
    if (outcome == Outcome::committed && !may_skip_some) {
      if (sent.reports_through > 0) kept_(server, sent.owner_revision, sent.reports_through);
      return;
    }
    if (outcome == Outcome::committed) sent.entries.clear();
    std::vector<store::Entry> later = std::exchange(unwritten_of(server, sent.owner_revision).entries, {});
    unwritten_[server].bytes = 0;
    add(server, sent.owner_revision, std::move(sent.entries), sent.reports_through);
    add(server, sent.owner_revision, std::move(later));
    write_later(server, sent.owner_revision);
  });
}

void Scribe::write_later(const Address& server, int64_t owner_revision) {
  unwritten_of(server, owner_revision);
  if (!timer_.armed()) timer_.after(kCasualDelay, [this] { write_waiting(); });
}

void Scribe::hurry(const Address& server) {
  if (unwritten_.contains(server)) write(server, 0);
}

void Scribe::write_waiting() {
  while (context_.store.available() && !unwritten_.empty()) write(Address(unwritten_.begin()->first), 0);
}

}  // namespace fleet::service
