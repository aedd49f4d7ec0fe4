#include "wire/player_sessions.h"

#include <algorithm>

#include "base/text.h"
#include "wire/matches.h"

namespace fleet::wire {

namespace {

// A backend's roster may hold anything, and some number their players.
void add_if_player_id(const Json& value, std::vector<std::string>& ids) {
  std::string id = value.number() ? value.dump() : value.text();
  if (!id.empty() && count_characters(id) <= kMaxPlayerIdLength) ids.push_back(std::move(id));
}

}  // namespace

std::vector<std::string> name_party(std::vector<std::string> named, int64_t size, std::string_view party) {
  while (std::ssize(named) < size) named.push_back(cat(party, "-", named.size() + 1));
  return named;
}

std::vector<std::string> players_of(const Json& entry) {
  std::vector<std::string> named;
  for (const Json& id : entry["playerIds"].items()) add_if_player_id(id, named);
  if (named.empty()) add_if_player_id(entry["playerId"], named);
  const std::string& ticket = entry["ticketId"].text();
  if (ticket.empty() || count_characters(ticket) > kMaxIdLength) return named;
  return name_party(std::move(named), std::min(entry["partySize"].integer(), kMaxSessionSize), ticket);
}

std::vector<std::string> players_in(const RawJson& context) {
  std::vector<std::string> players;
  const Json roster = roster_in({context});
  for (const Json& entry : roster.items()) {
    std::ranges::move(players_of(entry), std::back_inserter(players));
    if (std::ssize(players) >= kMaxSessionSize) break;
  }
  players.resize(std::min<size_t>(players.size(), kMaxSessionSize));
  return players;
}

PlayerSessions make_player_sessions(const std::vector<std::string>& players, Random& random) {
  PlayerSessions sessions;
  sessions.reserve(players.size());
  for (const std::string& player : players) sessions.push_back({player, "psess-" + random.uuid()});
  return sessions;
}

PlayerSessions read_player_sessions(const Field& list) {
  PlayerSessions sessions;
  for (const Field& one : list.items(kMaxSessionSize)) {
    sessions.push_back({one["playerId"].text(1, kMaxPlayerIdLength), one["playerSessionId"].text(1, kMaxIdLength)});
  }
  return sessions;
}

}  // namespace fleet::wire
