#include "service/planner/policy.h"

#include "base/text.h"
#include "config/config.h"

namespace fleet::planner {

namespace {

constexpr int64_t kDay = 86'400;

std::optional<int64_t> percent_in(std::string_view text) {
  return text.ends_with('%') ? parse_integer(text.substr(0, text.size() - 1)) : std::nullopt;
}

Amount read_amount(const Field& field, Amount fallback, int64_t most_percent, std::string_view other_choices = "") {
  if (!field) return fallback;
  const auto* text = field.json().as<std::string>();
  if (text == nullptr) return {field.integer(0, config::kMaxCapacity)};
  const int64_t percent = percent_in(*text).value_or(-1);
  if (percent >= 0 && percent <= most_percent) return {percent, true};
  field.fail(cat("must be a number, or a share from \"0%\" to \"", most_percent, "%\"", other_choices));
  return fallback;
}

void allow_scale_keys_and(const Field& field, std::vector<std::string_view> others) {
  others.insert(others.end(), {"ready", "noWaitPercent", "minReady", "counter", "min", "max", "downAfterSeconds"});
  field.allow_only(others);
}

Scale read_scale(const Field& field, Scale scale) {
  if (field["ready"]) scale.is_auto = field["ready"].json() == "auto";
  if (!scale.is_auto) scale.ready = read_amount(field["ready"], scale.ready, 99, R"(, or "auto")");
  if (const Field goal = field["noWaitPercent"]) {
    scale.no_wait_percent = goal.number();
    if (scale.no_wait_percent < 50 || scale.no_wait_percent > 99.99) goal.fail("must be from 50 to 99.99");
  }
  scale.min_ready = field["minReady"].integer_or(scale.min_ready, 1, config::kMaxCapacity);
  scale.counter = field["counter"].text_or(scale.counter, 0, kMaxIdLength);
  scale.min = field["min"].integer_or(scale.min, 0, Scale::kMaxServers);
  scale.max = field["max"].integer_or(scale.max, 0, Scale::kMaxServers);
  scale.down_after = Seconds(field["downAfterSeconds"].integer_or(scale.down_after.count(), 0, kDay));
  if (scale.min > scale.max) field["min"].fail(cat("is ", scale.min, ", which is more than the max of ", scale.max));
  return scale;
}

Schedule read_schedule(const Field& entries, const Scale& usual) {
  Schedule schedule{usual};
  for (const Field& entry : entries.items(Schedule::kMaxEntries)) {
    allow_scale_keys_and(entry, {Period::kKeys.begin(), Period::kKeys.end()});
    Scale scale = read_scale(entry, usual);
    scale.schedule_entry = std::ssize(schedule.entries);
    schedule.entries.emplace_back(read_period(entry), std::move(scale));
  }
  return schedule;
}

// A location without a schedule has the deployment's, which is read once, since there may be a hundred of them.
Schedule read_location(const Field& location, const Field& scale, const Schedule& inherited) {
  allow_scale_keys_and(location, {"schedule"});
  const Scale usual = read_scale(location, inherited.usual);
  if (location["schedule"]) return read_schedule(location["schedule"], usual);
  Schedule schedule{usual, inherited.entries};
  for (auto entry = schedule.entries.begin(); const Field& keys : scale["schedule"].items(Schedule::kMaxEntries)) {
    Scale base = usual;
    base.schedule_entry = entry->second.schedule_entry;
    entry++->second = read_scale(keys, base);
  }
  return schedule;
}

Json without_keys(const Json& schedule, const Json& keys) {
  if (schedule.is_null()) return schedule;
  return Json::array_of(schedule.items(), [&](Json entry) {
    for (const auto& [key, value] : keys.members()) entry = entry.without(key);
    return entry;
  });
}

}  // namespace

// A share is one of all, so 20% beside 8 in use is 2. It is never none, or the first match would find nothing.
int64_t Scale::buffer(int64_t used) const {
  if (is_auto) return min_ready;
  if (!ready.is_percent || ready.value == 0) return ready.value;
  const int64_t rest = 100 - ready.value;
  return std::max<int64_t>(((used * ready.value) + rest - 1) / rest, min_ready);
}

const Scale* Policy::scale_at(std::string_view location) const {
  const auto found = is_anywhere() ? pools.begin() : pools.find(location);
  return found == pools.end() ? nullptr : &found->second;
}

Time Policy::follow_schedules(Time now) {
  Time next = kNever;
  for (const auto& [location, schedule] : schedules) {
    Scale& scale = pools[location] = schedule.usual;
    for (const auto& [period, scheduled] : schedule.entries) {
      const Period::State state = period.at(now);
      next = std::min(next, state.changes_at);
      if (!state.is_active) continue;
      scale = scheduled;
      break;
    }
  }
  return next;
}

Policy read_policy(const Field& deployment) {
  Policy policy{.written = Json::object()};
  for (const char* key : {"scale", "locations", "rollout"}) policy.written.add(key, deployment[key].json());

  const Field scale = deployment["scale"];
  allow_scale_keys_and(scale, {"schedule"});
  const Schedule usual = read_schedule(scale["schedule"], read_scale(scale, {}));
  for (const auto& [location, keys] : deployment["locations"].members(Policy::kMaxLocations, kMaxIdLength)) {
    policy.schedules[location] = read_location(keys, scale, usual);
  }
  if (policy.schedules.empty()) policy.schedules[""] = usual;
  for (const auto& [location, schedule] : policy.schedules) policy.pools[location] = schedule.usual;

  const Field rollout = deployment["rollout"];
  rollout.allow_only(
      {"surge", "canary", "readyTimeoutSeconds", "trialSeconds", "keepPreviousSeconds", "maxUsageIncrease"});
  policy.surge = read_amount(rollout["surge"], policy.surge, 100);
  policy.canary_percent = rollout["canary"].integer_or(0, 0, 100);
  policy.ready_timeout = Seconds(rollout["readyTimeoutSeconds"].integer_or(policy.ready_timeout.count(), 5, kDay));
  policy.trial_time = Seconds(rollout["trialSeconds"].integer_or(policy.trial_time.count(), 0, kDay));
  policy.keep_previous = Seconds(rollout["keepPreviousSeconds"].integer_or(0, 0, 30 * kDay));
  if (const Field increase = rollout["maxUsageIncrease"]) {
    policy.max_usage_increase = percent_in(increase.json().text());
    if (policy.max_usage_increase < 1 || policy.max_usage_increase > 1000) {
      increase.fail(R"(must be a whole percentage from "1%" to "1000%", such as "25%")");
    }
  }
  return policy;
}

Result<Policy> rescaled(const Policy& policy, const Json& change) {
  Json keys = Json::object();
  for (const auto& [key, value] : change.members()) {
    if (key != "location") keys.set(key, value);
  }
  if (keys.members().empty()) {
    return Error{"give some of ready, noWaitPercent, minReady, counter, min, max and downAfterSeconds"};
  }
  Json written = policy.written;
  const auto laid_over = [&](const Json& section) {
    Json changed = Json::object().merge(section);
    const Json& schedule = (section["schedule"].is_null() ? policy.written["scale"] : section)["schedule"];
    const Json rest = without_keys(schedule, keys);
    if (rest != schedule) changed.set("schedule", rest);
    return changed.merge(keys);
  };

  if (change["location"].is_null()) return read_json(written.set("scale", laid_over(written["scale"])), read_policy);
  const std::string& location = change["location"].text();
  if (policy.is_anywhere() || !policy.pools.contains(location)) {
    return Error{"location is not one of the deployment's locations"};
  }
  Json locations = written["locations"];
  locations.set(location, laid_over(locations[location]));
  return read_json(written.set("locations", std::move(locations)), read_policy);
}

Json to_json(const Amount& amount) { return amount.is_percent ? Json(cat(amount.value, "%")) : Json(amount.value); }

Json to_json(const Scale& scale) {
  return {{"ready", scale.is_auto ? Json("auto") : to_json(scale.ready)},
          {"noWaitPercent", scale.no_wait_percent},
          {"minReady", scale.min_ready},
          {"counter", Json::or_null(scale.counter)},
          {"min", scale.min},
          {"max", scale.max},
          {"downAfterSeconds", scale.down_after.count()}};
}

}  // namespace fleet::planner
