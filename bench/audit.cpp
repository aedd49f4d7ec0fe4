#include "audit.h"

#include <atomic>
#include <iostream>
#include <set>
#include <thread>

namespace fleet::bench {

std::string Audit::request_for(const std::string& key) const {
  Json body{{"idempotencyKey", key}, {"claims", {{"sessions", 1}}}, {"context", {{"lastsMs", match_length_.count()}}}};
  if (!location_.empty()) body.add("filters", {{"meta", {{"location", location_}}}});
  return Http::request("POST", "/v1/apps/dev/allocations", body.dump());
}

bool Audit::allocate(const Ask& ask) {
  static std::atomic<int64_t> keys = 0;
  const std::string key = cat("audited-", ++keys);
  Json answer = ask(request_for(key));
  while (answer["reason"] == "store_unavailable" || answer["reason"] == "agent_push_unavailable") {
    std::this_thread::sleep_for(100ms);
    answer = ask(request_for(key));
  }
  if (answer["error"].is_true()) return false;
  const std::scoped_lock lock(mutex_);
  told_[key] = answer["allocationId"].text();
  return true;
}

double Audit::p99(const std::string& port) {
  Http http(port);
  std::vector<double> samples;
  for (const auto until = Clock::now() + 10s; samples.size() < 1000 && Clock::now() < until;) {
    samples.push_back(milliseconds_of([&] {
      if (!allocate(http.source())) give_up("an allocation was refused");
    }));
    std::this_thread::sleep_for(3ms);
  }
  return quantile(samples, 0.99);
}

void Audit::check(const Ask& ask, const std::vector<Json>& testimonies) const {
  double broken = 0;
  const auto require = [&](bool holds, std::string_view id, std::string_view otherwise) {
    if (!holds && ++broken <= 10) std::cerr << "fleet-bench: " << id << ' ' << otherwise << '\n';
  };
  std::set<std::string> played;
  for (const Json& testimony : testimonies) {
    for (const Json& server : testimony["oversold"].items()) require(false, server.text(), "was oversold");
    for (const Json& server : testimony["stoppedInUse"].items()) require(false, server.text(), "was stopped in use");
    for (const Json& id : testimony["played"].items()) require(played.insert(id.text()).second, id.text(), "ran twice");
  }
  for (const auto& [key, id] : told_) {
    require(ask(request_for(key))["allocationId"] == id, key, "has two matches");
    require(played.erase(id) == 1, id, "never ran, or was ended from outside");
  }
  for (const std::string& id : played) require(false, id, "ran, and nobody was told");
  if (told_.empty()) give_up("there was no match to check");
  report({"Promises broken meanwhile",
          "",
          broken,
          static_cast<double>(told_.size()),
          "matches",
          {Target::Kind::at_most, 0}});
}

}  // namespace fleet::bench
