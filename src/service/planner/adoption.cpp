#include "service/planner/adoption.h"

namespace fleet::planner {

namespace {

bool is_of_a_known_rollout(const wire::Role& role, const Deployment* deployment) {
  const Revision* revision = deployment != nullptr ? deployment->find(role.revision) : nullptr;
  if (revision == nullptr || revision->created_at != role.revision_made_at) return false;
  // Otherwise it was started for a rollback of which this store knows nothing.
  return role.revision == deployment->target || revision == &deployment->serving() ||
         revision == deployment->previous(role.launched_at) ||
         role.launched_at <= std::max(deployment->since, deployment->released_at);
}

}  // namespace

std::optional<Launch> adoption_of(const Stray& stray, const FleetState& fleet, Time now) {
  if (const Replica* elsewhere = fleet.find(stray.id)) {
    if (elsewhere->place->connected() || elsewhere->place->provider != stray.place->provider) return std::nullopt;
    Launch moved = elsewhere->launch;
    moved.node = stray.place->id;
    moved.location = stray.place->location;
    return moved;
  }

  const wire::Role& role = stray.role;
  if (!is_name_of_a_launch(role) || role.token_hash.empty() || fleet.find(role.server) != nullptr) return std::nullopt;

  Launch launch{.role = role,
                .id = stray.id,
                .node = stray.place->id,
                .location = stray.place->location,
                .created_at = now,
                .has_worked = true,  // It may have a match.
                .up_since = now,
                .withdrawn = stray.leaving,
                .is_adopted = true};
  if (!is_of_a_known_rollout(role, fleet.find_deployment(role.deployment))) {
    launch.role.revision = Deployment::kLostRevision;
  }
  return launch;
}

}  // namespace fleet::planner
