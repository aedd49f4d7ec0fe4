#include "service/index/server_list.h"

#include <array>
#include <cstring>

#include "config/config.h"
#include "service/index/case_folding.h"

namespace fleet::service {

namespace {

using Offset = uint16_t;  // A server's labels and meta are limited to a few kilobytes.

std::vector<char> pack(const std::vector<std::string>& texts) {
  std::vector<Offset> offsets{static_cast<Offset>((texts.size() + 1) * sizeof(Offset))};
  for (const std::string& text : texts) offsets.push_back(static_cast<Offset>(offsets.back() + text.size()));
  std::vector<char> packed(offsets.back());
  std::memcpy(packed.data(), offsets.data(), offsets.front());
  for (size_t i = 0; i < texts.size(); ++i) texts[i].copy(packed.data() + offsets[i], texts[i].size());
  return packed;
}

}  // namespace

ListEntry::ListEntry(const Server& server)
    : server_(&server), has_private_labels_(server.status.has_private_labels), keys_(server.status.meta.size()) {
  recount();
  std::vector<std::string> texts{server.identity.id.str(), fold_case(server.identity.name), server.identity.version,
                                 std::string(server.location())};
  for (const auto& [key, value] : server.status.meta) {
    texts.push_back(key);
    texts.push_back(fold_case(value));
  }
  packed_ = pack(texts);
}

void ListEntry::recount() {
  players_ = server_->counter(config::kPlayers);
  players_.free = server_->free(config::kPlayers);
  updated_at_ = server_->updated_at;
}

std::string_view ListEntry::text(size_t number) const {
  std::array<Offset, 2> bounds{};
  std::memcpy(bounds.data(), packed_.data() + (number * sizeof(Offset)), sizeof bounds);
  return {packed_.data() + bounds[0], packed_.data() + bounds[1]};
}

std::optional<std::string_view> ListEntry::folded_meta(std::string_view key, bool sees_private_labels) const {
  if (has_private_labels_ && !sees_private_labels && !wire::is_platform_key(key)) return std::nullopt;
  for (size_t low = 0, high = keys_; low < high;) {
    const size_t middle = (low + high) / 2;
    const int order = key.compare(text(kFirstKey + (2 * middle)));
    if (order == 0) return text(kFirstKey + (2 * middle) + 1);
    if (order < 0) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return std::nullopt;
}

void ServerList::add(const Server& server) {
  places_.emplace(&server, entries_.size());
  entries_.emplace_back(server);
}

void ServerList::remove(const Server& server) {
  const size_t place = places_.at(&server);
  places_[&entries_.back().server()] = place;
  std::swap(entries_[place], entries_.back());
  entries_.pop_back();
  places_.erase(&server);
}

}  // namespace fleet::service
