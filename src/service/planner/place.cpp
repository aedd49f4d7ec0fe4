#include "service/planner/place.h"

#include "base/text.h"

namespace fleet::planner {

std::string_view Place::why_it_cannot_run(const ServerKind& kind) const {
  if (const auto found = cannot_run.find(kind.build); found != cannot_run.end()) return found->second;
  if (is_spot && !kind.tolerates_spot) return R"(it is a spot machine, which takes a deployment with "spot": true)";
  if (tier > 0 && kind.keeps_files) return "it is rented, and match files with no artifacts.url would go with it";
  return {};
}

std::string Place::is_not_in(std::string_view other_location) const {
  return cat(noun, " is not in ", other_location, ": see ", provider, ".location");
}

}  // namespace fleet::planner
