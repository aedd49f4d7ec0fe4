#include "service/matchmaker/compatibility.h"

#include <algorithm>
#include <limits>

namespace fleet::matchmaker {

namespace {

constexpr double kEndless = std::numeric_limits<double>::infinity();

}  // namespace

void Compatibility::add(const Ticket& ticket, Time now) {
  for (const auto& [name, value] : ticket.attributes) {
    double radius = kEndless;
    for (const Rule& rule : ticket.rules) {
      if (rule.attribute == name) radius = std::min(radius, ticket.window(rule, now).radius);
    }
    attributes_.push_back({names_.try_emplace(name, names_.size()).first->second, {value, radius}});
  }
  players_.push_back(ticket.player_id.empty() ? kAnonymous : std::hash<std::string>()(ticket.player_id));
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

bool Compatibility::admits(size_t one, size_t other) const {
  return std::ranges::all_of(attributes_of(one), [&](const Attribute& own) {
    const auto value = value_of(other, own.name);
    return value ? own.window.contains(*value) : own.window.radius == kEndless;
  });
}

}  // namespace fleet::matchmaker
