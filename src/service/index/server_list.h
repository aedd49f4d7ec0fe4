#pragma once

#include <unordered_map>

#include "service/index/server.h"

namespace fleet::service {

// What players choose a server by, worked out once for all the searches that read it.
struct ListEntry {
  explicit ListEntry(const Server& of);
  void recount();

  // Or nothing, for a private label that is not the asker's to see: a filter or an order would give it away.
  std::optional<std::string_view> folded_value(std::string_view key, bool sees_private_labels) const;

  const Server* server;
  wire::CounterStatus players;  // Claims on their way are not free.
  Time updated_at;
  std::string id;
  std::string folded_name;
  std::string version;
  std::string location;
  bool has_private_labels;
  bool needs_version;
  std::vector<std::pair<std::string, std::string>> folded_meta;  // In the order of the keys.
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
