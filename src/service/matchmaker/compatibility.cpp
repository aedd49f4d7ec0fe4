#include "service/matchmaker/compatibility.h"

#include <algorithm>
#include <map>
#include <span>

namespace fleet::matchmaker {

Compatibility::Compatibility(const std::vector<const Ticket*>& tickets, Time now) : starts_(1) {
  std::map<std::string_view, size_t> numbers;
  const auto number_of = [&](std::string_view name) { return numbers.try_emplace(name, numbers.size()).first->second; };
  for (const Ticket* ticket : tickets) {
    for (const auto& [name, value] : ticket->attributes) values_.push_back({number_of(name), value});
    for (const Rule& rule : ticket->rules) demands_.push_back({number_of(rule.attribute), ticket->window(rule, now)});
    starts_.push_back({static_cast<uint32_t>(values_.size()), static_cast<uint32_t>(demands_.size())});
  }
}

bool Compatibility::admits(size_t one, size_t other) const {
  const std::span demands(demands_.begin() + starts_[one].demands, demands_.begin() + starts_[one + 1].demands);
  const std::span values(values_.begin() + starts_[other].values, values_.begin() + starts_[other + 1].values);
  return std::ranges::all_of(demands, [&](const Demand& demand) {
    const auto found = std::ranges::find(values, demand.attribute, &Value::attribute);
    return found != values.end() && demand.window.contains(found->value);
  });
}

}  // namespace fleet::matchmaker
