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
  for (store::Entry& entry : entries) {
    unwritten.bytes += entry.text.size();
    unwritten.entries.emplace(++last_number_, std::move(entry));
  }
  if (kept) {
    unwritten.kept = std::move(kept);
    unwritten.kept_number = ++last_number_;
  }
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
  for (const auto& [number, entry] : unwritten.entries) with.append(entry);
  if (with.writes.empty() && with.entries.empty()) return;
  if (with.writes.empty()) {
    // Whoever has replaced or removed the record could not end the matches that only we had heard of.
    HistoryRecorder recorder(server.app, context_.now(), with.entries);
    for (const auto& [number, entry] : unwritten.entries) {
      recorder.lose_if_stray(entry.text, context_.fleets[server.app]);
    }
  }
  context_.store.commit(std::move(with), [this, server, sent = std::move(unwritten)](Outcome outcome) mutable {
    // The server is no longer ours, but what it told us is still true.
    if (outcome == Outcome::conflict) return commit(server, {}, std::move(sent));
    const auto waiting = unwritten_.find(server);
    const bool may_skip_some = waiting != unwritten_.end() && !waiting->second.entries.empty();
    if (outcome == Outcome::committed && !may_skip_some) {
      if (sent.kept) sent.kept();
      return;
    }
    if (outcome == Outcome::committed) {
      sent.entries.clear();
      sent.bytes = 0;
    }
    try_again(server, std::move(sent));
  });
}

void ServerRecordWriter::try_again(const PeerAddress& server, PendingWrite sent) {
  PendingWrite& unwritten = unwritten_of(server, sent.owner_revision);
  unwritten.entries.merge(sent.entries);
  unwritten.bytes += sent.bytes;
  if (sent.kept_number > unwritten.kept_number) {
    unwritten.kept = std::move(sent.kept);
    unwritten.kept_number = sent.kept_number;
  }
  write_later(server, sent.owner_revision);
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
