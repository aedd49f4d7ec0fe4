#include "service/registry/audit.h"

#include <fnmatch.h>
#include <algorithm>

#include "base/text.h"
#include "service/registry/history_recorder.h"

namespace fleet::service {

namespace {

struct PublicPaths {
  std::string_view subject;
  std::string_view patterns;  // With spaces between.
};

// What players or anyone with the `read` scope can learn in any case, and choices among our own words.
constexpr auto kPublicPaths = std::to_array<PublicPaths>({
    {"deployment",
     "name state version provider ports* secrets meta.* scale.* locations.* rollout.* container agent build.id "
     "build.sha256 build.image template.spec.*ontainers.[0-9].image config.keep.log config.health.check "
     "config.integration.profile config.recycle.* config.counters.* config.game.onExit config.stop.signal "
     "config.artifacts.paths"},
    {"config", "counters.* lists.* capacities.* recycle.* integration.profile"},
    {"server", "command artifactId"},
    {"node", "mode image slotId fileName pinned_ip slots.[0-9]*.id"},
    {"launch", "command launchId"},
    {"settings", "tokens.*.scopes webhooks.*.events locations.* machines.*.location"},
});

bool is_public(std::string_view subject, const std::string& path) {
  const auto matches = [&](std::string_view pattern) { return fnmatch(cat(pattern).c_str(), path.c_str(), 0) == 0; };
  return std::ranges::any_of(kPublicPaths, [&](const PublicPaths& paths) {
    return paths.subject == subject && std::ranges::any_of(split(paths.patterns, ' '), matches);
  });
}

}  // namespace

Difference public_difference(std::string_view subject, const Json& before, const Json& after) {
  return Difference::between(before, after, [&](std::string_view path) { return is_public(subject, cat(path)); });
}

void Audit::add_event(store::Transaction& writes, Time now, const Json& before, const Json& after) const {
  if (actor.empty()) return;
  Difference values = public_difference(subject, before, after);
  const ChangeEvent data{actor, action, target, {std::move(values.before)}, {std::move(values.after)}};
  store::Entry event = event_of(app, cat("change.", subject), now, encode(data));
  event.tags = {change_tags::kAll};
  if (subject == "deployment") event.tags.push_back(change_tags::of_deployment(target));
  writes.append(std::move(event));
}

}  // namespace fleet::service
