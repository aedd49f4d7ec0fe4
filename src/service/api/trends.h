#pragma once

#include <deque>

#include "service/allocation/demand.h"
#include "service/answer.h"
#include "service/registry/app_settings.h"

namespace fleet::service {

struct Trend {
  std::vector<int64_t> ready;
  std::vector<int64_t> in_use;
  std::vector<int64_t> waiting;

  static void fields(auto& self, auto& field) {
    field("ready", self.ready)("inUse", self.in_use)(about("waiting", "Matches that wait for a server"), self.waiting);
  }
};

struct GroupTrend {
  Trend trend;
  std::string deployment;
  std::string location;

  static void fields(auto& self, auto& field) {
    Trend::fields(self.trend, field);
    field.or_null("deployment", self.deployment).or_null("location", self.location);
  }
};

struct TrendsAnswer {
  std::vector<Time> times;
  Trend total;
  std::vector<GroupTrend> groups;

  static void fields(auto& self, auto& field) {
    field("times", self.times)("total", self.total)("groups", self.groups);
  }
};

// The last hour of each app's fleet, as this instance has seen it.
class Trends {
 public:
  static constexpr Millis kStep = 10s;
  static constexpr size_t kSamples = 360;
  static constexpr size_t kMaxGroups = 24;  // Any others are only in the total.

  Trends(Context& context, Demand& demand, const AppSettings& app_settings);

  TrendsAnswer describe(const std::string& app);  // It ends with how things stand now.

 private:
  struct Sample {
    int64_t ready = 0;
    int64_t in_use = 0;
    int64_t waiting = 0;  // Matches.
    bool operator==(const Sample&) const = default;
  };
  using Group = std::pair<std::string, std::string>;  // A deployment and a location.
  using Series = std::deque<Sample>;                  // As long as `times`.

  struct App {
    std::deque<Time> times;
    Series total;
    std::map<Group, Series> groups;
  };

  std::map<Group, Sample> count(const std::string& app);
  void sample(const std::string& app, App& kept);

  Context& context_;
  Demand& demand_;
  const AppSettings& app_settings_;
  std::map<std::string, App> apps_;
  Timer timer_;
};

}  // namespace fleet::service
