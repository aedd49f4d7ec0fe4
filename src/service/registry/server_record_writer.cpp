#include "service/registry/server_record_writer.h"

#include <algorithm>

namespace fleet::service {

ServerRecordWriter::ServerRecordWriter(Context& context) : context_(context) {
  context.store.on_available([this] {
    std::vector<PeerAddress> servers;
    servers.reserve(unwritten_.size());
    for (const auto& [server, unwritten] : unwritten_) servers.push_back(server);
    context_.slicer.for_each(std::move(servers), [this](const PeerAddress& server) { hurry(server); });
  });
}

ServerRecordWriter::PendingWrite& ServerRecordWriter::unwritten_of(const PeerAddress& server, int64_t owner_revision) {
  PendingWrite& unwritten = unwritten_[server];
  unwritten.owner_revision = std::max(unwritten.owner_revision, owner_revision);
  return unwritten;
}

bool ServerRecordWriter::add(const PeerAddress& server, int64_t owner_revision, std::vector<store::Entry> entries,
                             Task kept) {
  if (entries.empty() && !kept) return true;
  PendingWrite& unwritten = unwritten_of(server, owner_revision);
  for (const store::Entry& entry : entries) unwritten.bytes += entry.text.size();
  if (unwritten.entries.empty()) {
    unwritten.entries = std::move(entries);
  } else {
    std::ranges::move(entries, std::back_inserter(unwritten.entries));
  }
  if (kept) unwritten.kept = std::move(kept);
  return unwritten.entries.size() <= kMaxUnwrittenEntries && unwritten.bytes <= kMaxUnwrittenBytes;
}

void ServerRecordWriter::write(const PeerAddress& server, int64_t owner_revision) {
  unwritten_of(server, owner_revision);
  due_.remove(server);
  if (!context_.store.available()) return;
  PendingWrite unwritten = std::move(unwritten_.extract(server).mapped());
  Transaction with;
  if (const Server* known = context_.fleets[server.app].find(server.server)) {
    with.expect(ServerRegistry::owner_key(server.app, server.server), unwritten.owner_revision);
    schema::kServers.put(with, ServerRegistry::record_key(server.app, server.server), *known);
  }
  commit(server, std::move(with), std::move(unwritten));
}

void ServerRecordWriter::commit(const PeerAddress& server, Transaction with, PendingWrite unwritten) {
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
    PendingWrite later = std::exchange(unwritten_[server], std::move(sent));
    add(server, later.owner_revision, std::move(later.entries), std::move(later.kept));
    write_later(server, later.owner_revision);
  });
}

void ServerRecordWriter::write_later(const PeerAddress& server, int64_t owner_revision) {
  unwritten_of(server, owner_revision);
  due_.add(server, context_.now() + kCasualDelay);
}

void ServerRecordWriter::write_due(const std::vector<PeerAddress>& servers) {
  for (const PeerAddress& server : servers) write(server, 0);
}

void ServerRecordWriter::hurry(const PeerAddress& server) {
  if (unwritten_.contains(server)) write(server, 0);
}

}  // namespace fleet::service
