#include "service/matchmaker/compatibility.h"

#include <algorithm>
#include <limits>
#include <set>

namespace fleet::matchmaker {

namespace {

constexpr double kEndless = std::numeric_limits<double>::infinity();

// Equal texts get one number, so that they stand together in a lineup.
double number_for(const wire::Trait& trait) {
  size_t sum = 0;
  for (const std::string_view value : std::set<std::string_view>(trait.values.begin(), trait.values.end())) {
    sum += std::hash<std::string_view>()(value);
  }
  return static_cast<double>(sum >> 12);
}

}  // namespace

std::optional<std::pair<std::string_view, Window>> Compatibility::lead_of(const Ticket& ticket, Time now) {
  if (!ticket.rules.empty()) return {{ticket.rules.front().attribute, ticket.window(ticket.rules.front(), now)}};
  const auto rule = std::ranges::find(ticket.text_rules, TextRule::Kind::equal, &TextRule::kind);
  if (rule == ticket.text_rules.end()) return std::nullopt;
  return {{rule->attribute, {number_for(ticket.traits.at(rule->attribute)), 0}}};
}

void Compatibility::add(const Ticket& ticket, Time now) {
  for (const auto& [name, value] : ticket.attributes) {
    double radius = kEndless;
    for (const Rule& rule : ticket.rules) {
      if (rule.attribute == name) radius = std::min(radius, ticket.window(rule, now).radius);
    }
    attributes_.push_back({names_.try_emplace(name, names_.size()).first->second, {value, radius}});
  }
  for (const auto& [name, trait] : ticket.traits) {
    attributes_.push_back({names_.try_emplace(name, names_.size()).first->second, {number_for(trait), kEndless}});
  }
  for (const std::string_view id : ticket.players()) players_.push_back(std::hash<std::string_view>()(id));
  std::sort(players_.begin() + first_players_.back(), players_.end());
  first_players_.push_back(static_cast<uint32_t>(players_.size()));
  with_text_rules_.push_back(ticket.text_rules.empty() ? nullptr : &ticket);
  traits_.push_back(&ticket.traits);
  origins_.push_back({.is_a_players = !ticket.owner.empty(), .is_private = ticket.is_private});
  size_t cost = 1 + ticket.attributes.size() + ticket.player_ids.size();
  for (const auto& [name, trait] : ticket.traits) cost += 8 + (trait.values.size() * trait.values.size());
  costs_.push_back(static_cast<int32_t>(cost));
  starts_.push_back(static_cast<uint32_t>(attributes_.size()));
}

std::span<const Compatibility::Attribute> Compatibility::attributes_of(size_t ticket) const {
  return {attributes_.begin() + starts_[ticket], attributes_.begin() + starts_[ticket + 1]};
}

std::optional<double> Compatibility::value_of(size_t ticket, size_t name) const {
  for (const Attribute& attribute : attributes_of(ticket)) {
    if (attribute.name == name) return attribute.window.centre;
  }
  return std::nullopt;
}

std::optional<double> Compatibility::value_of(size_t ticket, std::string_view attribute) const {
  const auto name = names_.find(attribute);
  return name == names_.end() ? std::nullopt : value_of(ticket, name->second);
}

bool Compatibility::share_a_player(size_t one, size_t other) const {
  const auto from = [this](size_t ticket) { return players_.begin() + first_players_[ticket]; };
  return !players_.empty() && std::any_of(from(one), from(one + 1), [&](size_t id) {
    return std::binary_search(from(other), from(other + 1), id);
  });
}

bool Compatibility::admits(size_t one, size_t other) const {
  if (with_text_rules_[one] != nullptr && !with_text_rules_[one]->admits(*traits_[other])) return false;
  return std::ranges::all_of(attributes_of(one), [&](const Attribute& own) {
    const auto value = value_of(other, own.name);
    return value ? own.window.contains(*value) : own.window.radius == kEndless;
  });
}

}  // namespace fleet::matchmaker
