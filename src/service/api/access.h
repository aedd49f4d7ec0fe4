#pragma once

#include "service/api/api_call.h"

namespace fleet::api {

// Who may call a route.
struct Access {
  // Who may, beside those with a token of Discovery's config.
  enum class Others : uint8_t { nobody, players, anyone_if_list_is_public, anyone };

  std::vector<Scope> scopes;  // Any one of them will do. With none, any token does.
  Others others = Others::nobody;
  bool is_routine = false;  // Its calls are steps of a larger job, and too many to log.

  bool admits(const Principal& token) const;
  bool is_for_the_public() const { return others != Others::nobody; }
  bool is_for_operators_changes() const;  // The log says who has made each such call.
};

namespace may {
inline const Access kAnyone{.others = Access::Others::anyone};
inline const Access kAnyToken;
inline const Access kAgent{{Scope::agent}};
inline const Access kNode{.scopes = {Scope::node}, .is_routine = true};
inline const Access kHeartbeat{{Scope::heartbeat}};
inline const Access kAllocate{{Scope::allocate}};
inline const Access kAllocateOrPlay{{Scope::allocate}, Access::Others::players};
inline const Access kRead{{Scope::read, Scope::manage}};
inline const Access kAllocateOrRead{{Scope::allocate, Scope::read, Scope::manage}};
inline const Access kList{kAllocateOrRead.scopes, Access::Others::anyone_if_list_is_public};
inline const Access kManage{{Scope::manage}};
inline const Access kDeploy{{Scope::deploy}};
inline const Access kPush{.scopes = {Scope::deploy}, .is_routine = true};
inline const Access kFetch{.scopes = {Scope::deploy, Scope::node}, .is_routine = true};
inline const Access kManageOrNode{{Scope::manage, Scope::node}};
inline const Access kDeployOrManage{{Scope::deploy, Scope::manage}};
inline const Access kDeployOrRead{{Scope::deploy, Scope::read, Scope::manage}};
}  // namespace may

std::string bearer_in(std::string_view authorization);
std::string bearer_of(const net::HttpExchange& exchange);

// Whether the call may go on. If not, it has been answered. A call that has no listed token may turn out to be a
// player's, and one whose path names no app is to its token's.
bool authorize(const Access& access, bool names_app, ApiCall& call);

}  // namespace fleet::api
