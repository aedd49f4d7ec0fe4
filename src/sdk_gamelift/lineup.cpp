#include "sdk_gamelift/lineup.h"

#include <algorithm>

#include "base/text.h"
#include "wire/matches.h"
#include "wire/player_sessions.h"

namespace fleet::sdk_gamelift {

namespace {

constexpr size_t kMaxAttributesOfAPlayer = 100;

Json typed(const Json& attributes) {
  Json all = Json::object();
  for (const auto& [name, value] : attributes.members()) {
    const char* type = value.number()                        ? "DOUBLE"
                       : value.as<std::string>() != nullptr  ? "STRING"
                       : value.as<Json::Array>() != nullptr  ? "STRING_LIST"
                       : value.as<Json::Object>() != nullptr ? "STRING_DOUBLE_MAP"
                                                             : nullptr;
    if (type != nullptr) all.add(name, {{"attributeType", type}, {"valueAttribute", value}});
  }
  return all;
}

Json untyped(const Field& attributes) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kKeys = {
      {{"DOUBLE", "N"}, {"STRING", "S"}, {"STRING_LIST", "SL"}, {"STRING_DOUBLE_MAP", "SDM"}}};
  Json all = Json::object();
  for (const auto& [name, value] : attributes.members(kMaxAttributesOfAPlayer, wire::kMaxMetaKeyLength)) {
    for (const auto& [type, key] : kKeys) {
      if (value.json()["AttrType"].text() == type) all.add(name, value.json()[key]);
    }
  }
  return all;
}

}  // namespace

Lineup::Team& Lineup::team_named(const std::string& name) {
  const auto found = std::ranges::find(teams_, name, &Team::name);
  return found != teams_.end() ? *found : teams_.emplace_back(Team{name});
}

Lineup::Team& Lineup::team_for(const Json& given) {
  for (const std::string& name : teams_.empty() ? team_names_ : std::vector<std::string>()) team_named(name);
  if (!given.text().empty()) return team_named(given.text());
  if (!given.number() && !teams_.empty()) {
    return *std::ranges::min_element(teams_, {}, [](const Team& team) { return team.players.size(); });
  }
  const auto number = static_cast<size_t>(std::clamp<int64_t>(given.integer(), 0, wire::kMaxSessionSize));
  return team_named(number < team_names_.size() ? team_names_[number] : cat("team-", number + 1));
}

void Lineup::add_roster_of(const RawJson& context) {
  int64_t room = wire::kMaxSessionSize;
  const Json roster = wire::roster_in({context});
  for (const Json& entry : roster.items()) {
    if (room <= 0) return;
    Team& team = team_for(entry["team"]);
    for (std::string& id : wire::players_of(entry)) {
      if (room-- > 0) team.players.push_back({std::move(id), entry["attributes"]});
    }
  }
}

void Lineup::replace_with(const Field& players) {
  for (Team& team : teams_) team.players.clear();
  for (const Field& player : players.items(wire::kMaxSessionSize)) {
    team_for(player["Team"].text_or("", 0, wire::kMaxMetaKeyLength))
        .players.push_back({player["PlayerId"].text(1, wire::kMaxPlayerIdLength), untyped(player["PlayerAttributes"])});
  }
  // Or a game that kept naming new teams would grow it for ever.
  if (std::ssize(teams_) > wire::kMaxSessionSize) players.fail("names too many teams");
}

int64_t Lineup::size() const {
  int64_t players = 0;
  for (const Team& team : teams_) players += std::ssize(team.players);
  return players;
}

Json Lineup::teams() const {
  const auto describe_player = [](const Player& player) {
    return Json{{"playerId", player.id}, {"attributes", typed(player.attributes)}};
  };
  return Json::array_of(teams_, [&](const Team& team) {
    return Json{{"name", team.name}, {"players", Json::array_of(team.players, describe_player)}};
  });
}

void Lineup::describe(wire::Joinable& record) const {
  wire::ByName<std::vector<const Json*>> by_name;
  for (const Team& team : teams_) {
    for (const Player& player : team.players) {
      for (const auto& [name, value] : player.attributes.members()) by_name[name].push_back(&value);
    }
  }
  for (const auto& [name, values] : by_name) {
    if (record.attributes.size() + record.traits.size() == wire::kMaxAttributes) return;
    Json shared = *values.front();
    if (shared.number()) {
      double mean = 0;
      for (const Json* value : values) mean += value->number().value_or(0) / static_cast<double>(values.size());
      shared = mean;
    } else if (!std::ranges::all_of(values, [&](const Json* value) { return *value == shared; })) {
      continue;
    }
    // One that no ticket could have is left out.
    const Json one = Json::object().add(name, std::move(shared));
    auto numbers = read_json(one, wire::read_attributes);
    auto texts = read_json(one, wire::read_traits);
    if (!numbers || !texts) continue;
    record.attributes.merge(*numbers);
    record.traits.merge(*texts);
  }
}

}  // namespace fleet::sdk_gamelift
