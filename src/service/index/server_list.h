#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "service/index/server.h"

namespace fleet::service {

// What players choose a server by. A search reads this of every server, and a Server's own strings and maps are spread
// so widely that it would spend most of its time waiting for memory.
class ListEntry {
 public:
  explicit ListEntry(const Server& server);

  void recount();

  const Server& server() const { return *server_; }
  const wire::CounterStatus& players() const { return players_; }  // Claims on their way are not free.
  Time updated_at() const { return updated_at_; }
  std::string_view id() const { return text(kId); }
  std::string_view folded_name() const { return text(kName); }
  std::string_view version() const { return text(kVersion); }
  std::string_view location() const { return text(kLocation); }
  // Or nothing, for a private label that is not the asker's to see: a filter or an order would give it away.
  std::optional<std::string_view> folded_meta(std::string_view key, bool sees_private_labels) const;

 private:
  enum : uint8_t {
    kId,
    kName,
    kVersion,
    kLocation,
    kFirstKey
  };  // Then each value after its key, in the order of the keys.

  std::string_view text(size_t number) const;

  const Server* server_;
  wire::CounterStatus players_;
  Time updated_at_;
  bool has_private_labels_;
  size_t keys_;
  std::vector<char> packed_;  // Where each text starts and the last one ends, then the texts.
};

// The entries of some servers, side by side and in no order.
class ServerList {
 public:
  void add(const Server& server);
  void remove(const Server& server);
  void recount(const Server& server) { entries_[places_.at(&server)].recount(); }

  const std::vector<ListEntry>& entries() const { return entries_; }

 private:
  std::vector<ListEntry> entries_;
  std::unordered_map<const Server*, size_t> places_;
};

}  // namespace fleet::service
