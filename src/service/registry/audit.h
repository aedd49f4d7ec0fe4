#pragma once

#include "base/difference.h"
#include "service/answer.h"
#include "service/store/store.h"

namespace fleet::service {

// The `data` of each change.* event.
struct ChangeEvent {
  std::string actor;
  std::string_view action;
  std::string target;
  Passed<AnyObject> before;
  Passed<AnyObject> after;

  static void fields(auto& self, auto& field) {
    field(about("actor", "The name of the token"), self.actor)("action", self.action).or_null("target", self.target);
    field(about("before", "The values that differ, by paths such as scale.max"), self.before)("after", self.after);
  }
};

// Anyone who may read events reads them, and a dry run is printed in a build's log. So text is shown only at the paths
// that are known to have no secret.
Difference public_difference(std::string_view subject, const Json& before, const Json& after);

// How changes are found in the history.
namespace change_tags {
inline const std::string kAll = "changes";
inline std::string of_deployment(const std::string& name) { return "changes:deployment:" + name; }
}  // namespace change_tags

// Who is making a change, and to what. With no actor, the change is Discovery's own and has no event.
struct Audit {
  std::string app;
  std::string actor;
  std::string_view subject;  // As in its event's type.
  std::string_view action;
  std::string target;

  void add_event(store::Transaction& writes, Time now, const Json& before = {}, const Json& after = {}) const;
};

}  // namespace fleet::service
