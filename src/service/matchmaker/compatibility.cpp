#include "service/matchmaker/compatibility.h"

#include <algorithm>
#include <span>

namespace fleet::matchmaker {

void Compatibility::add(const Ticket& ticket, Time now) {
  const auto number_of = [&](std::string_view name) {
    return numbers_.try_emplace(name, numbers_.size()).first->second;
  };
  for (const auto& [name, value] : ticket.attributes) values_.push_back({number_of(name), value});
  for (const Rule& rule : ticket.rules) demands_.push_back({number_of(rule.attribute), ticket.window(rule, now)});
  starts_.push_back({static_cast<uint32_t>(values_.size()), static_cast<uint32_t>(demands_.size())});
}

const Compatibility::Value* Compatibility::find_value(size_t ticket, size_t attribute) const {
  const std::span values(values_.begin() + starts_[ticket].values, values_.begin() + starts_[ticket + 1].values);
  const auto found = std::ranges::find(values, attribute, &Value::attribute);
  return found == values.end() ? nullptr : &*found;
}

std::optional<double> Compatibility::value_of(size_t ticket, std::string_view attribute) const {
  const auto number = numbers_.find(attribute);
  const Value* found = number == numbers_.end() ? nullptr : find_value(ticket, number->second);
  return found == nullptr ? std::nullopt : std::optional(found->value);
}

bool Compatibility::admits(size_t one, size_t other) const {
  const std::span demands(demands_.begin() + starts_[one].demands, demands_.begin() + starts_[one + 1].demands);
  return std::ranges::all_of(demands, [&](const Demand& demand) {
    const Value* found = find_value(other, demand.attribute);
    return found != nullptr && demand.window.contains(found->value);
  });
}

}  // namespace fleet::matchmaker
