#include "service/api/trends.h"

#include <algorithm>

namespace fleet::service {

Trends::Trends(Context& context, Demand& demand, const AppSettings& app_settings)
    : context_(context), demand_(demand), app_settings_(app_settings), timer_(context.scheduler) {
  timer_.every(kStep, [this] {
    for (const auto& [app, index] : context_.fleets.all()) sample(app, apps_[app]);
  });
}

std::map<Trends::Group, Trends::Sample> Trends::count(const std::string& app) {
  std::map<Group, Sample> counts;
  for (const auto& [id, server] : context_.fleets[app].servers()) {
    Sample& own = counts[{server.deployment_info.deployment, std::string(server.location())}];
    own.in_use += server.in_use() ? 1 : 0;
    own.ready += !server.in_use() && server.in_rotation() ? 1 : 0;
  }
  int64_t for_no_deployment = app_settings_.desired(app, AppSettings::Source::matchmaker).value_or(0);
  for (const auto& [pool, matches] : demand_.waiting(app)) {
    counts[{pool.deployment, pool.location}].waiting += matches;
    for_no_deployment -= matches;
  }
  if (for_no_deployment > 0) counts[{}].waiting += for_no_deployment;
  return counts;
}

void Trends::sample(const std::string& app, App& kept) {
  kept.times.push_back(context_.now());
  Sample& total = kept.total.emplace_back();
  for (auto& [group, series] : kept.groups) series.emplace_back();
  for (const auto& [group, counted] : count(app)) {
    total = {total.ready + counted.ready, total.in_use + counted.in_use, total.waiting + counted.waiting};
    if (kept.groups.size() < kMaxGroups || kept.groups.contains(group)) {
      kept.groups.try_emplace(group, kept.times.size()).first->second.back() = counted;
    }
  }
  if (kept.times.size() > kSamples) {
    kept.times.pop_front();
    kept.total.pop_front();
    for (auto& [group, series] : kept.groups) series.pop_front();
  }
  std::erase_if(kept.groups, [](const auto& entry) {
    return std::cmp_equal(std::ranges::count(entry.second, Sample()), entry.second.size());
  });
}

TrendsAnswer Trends::describe(const std::string& app) {
  App shown = apps_[app];
  sample(app, shown);
  const auto trend_of = [](const Series& series) {
    Trend trend;
    for (const Sample& one : series) {
      trend.ready.push_back(one.ready);
      trend.in_use.push_back(one.in_use);
      trend.waiting.push_back(one.waiting);
    }
    return trend;
  };
  TrendsAnswer answer{.times = {shown.times.begin(), shown.times.end()}, .total = trend_of(shown.total)};
  for (const auto& [group, series] : shown.groups) {
    answer.groups.push_back({trend_of(series), group.first, group.second});
  }
  return answer;
}

}  // namespace fleet::service
