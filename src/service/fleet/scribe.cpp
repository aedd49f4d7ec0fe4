#include "service/fleet/scribe.h"

#include <algorithm>

namespace fleet::service {

Scribe::Scribe(Context& context) : context_(context), timer_(context.scheduler) {
  context.store.on_available([this] { write_waiting(); });
}

Scribe::Unwritten& Scribe::unwritten_of(const Address& server, int64_t owner_revision) {
  Unwritten& unwritten = unwritten_[server];
  unwritten.owner_revision = std::max(unwritten.owner_revision, owner_revision);
  return unwritten;
}

bool Scribe::add(const Address& server, int64_t owner_revision, std::vector<store::Entry> entries, Task kept) {
  if (entries.empty() && !kept) return true;
  Unwritten& unwritten = unwritten_of(server, owner_revision);
  for (const store::Entry& entry : entries) unwritten.bytes += entry.text.size();
  if (unwritten.entries.empty()) {
    unwritten.entries = std::move(entries);
  } else {
    std::ranges::move(entries, std::back_inserter(unwritten.entries));
  }
  if (kept) unwritten.kept = std::move(kept);
  return unwritten.entries.size() <= kMaxUnwrittenEntries && unwritten.bytes <= kMaxUnwrittenBytes;
}

void Scribe::write(const Address& server, int64_t owner_revision) {
  unwritten_of(server, owner_revision);
  if (const auto place = due_at_.extract(server)) line_.erase({place.mapped(), server});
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
      if (sent.kept) sent.kept();
      return;
    }
    if (outcome == Outcome::committed) sent = {.owner_revision = sent.owner_revision, .kept = std::move(sent.kept)};
    Unwritten later = std::exchange(unwritten_[server], std::move(sent));

    add(server, later.owner_revision, std::move(later.entries), std::move(later.kept));
    write_later(server, later.owner_revision);
  });
}

void Scribe::write_later(const Address& server, int64_t owner_revision) {
  unwritten_of(server, owner_revision);
  const Time due = context_.now() + kCasualDelay;
  if (due_at_.emplace(server, due).second) line_.emplace(due, server);
  if (!timer_.armed()) timer_.at(due, [this] { write_due(); });
}

void Scribe::write_due() {
  const Time now = context_.now();
  for (size_t count = 0; count < kCasualWritesInATurn && !line_.empty() && line_.begin()->first <= now; ++count) {
    write(Address(line_.begin()->second), 0);
  }
  if (!line_.empty()) timer_.at(std::max(line_.begin()->first, now + kCasualTurn), [this] { write_due(); });
}

Millis Scribe::lag() const { return line_.empty() ? 0ms : std::max(context_.now() - line_.begin()->first, 0ms); }

void Scribe::hurry(const Address& server) {
  if (unwritten_.contains(server)) write(server, 0);
}

void Scribe::write_waiting() {
  std::vector<Address> servers;
  servers.reserve(unwritten_.size());
  for (const auto& [server, unwritten] : unwritten_) servers.push_back(server);
  context_.slices.for_each(std::move(servers), [this](const Address& server) { hurry(server); });
}

}  // namespace fleet::service
