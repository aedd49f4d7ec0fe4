#include "service/providers/kubernetes/sidecar_rights.h"

namespace fleet::kubernetes {

namespace {

constexpr int64_t kNobody = 65532;

const Json& games_own(const wire::PodTemplate& pod, std::string_view key) {
  const Json& own = pod.game()["securityContext"][key];
  return own.is_null() ? pod.pod_template["spec"]["securityContext"][key] : own;
}

// Only the image knows who that is.
bool runs_as_unnamed_user(const wire::PodTemplate& pod) {
  return games_own(pod, "runAsUser").is_null() && games_own(pod, "runAsNonRoot").is_true();
}

}  // namespace

bool shares_processes(const wire::PodTemplate& pod) {
  const Json& spec = pod.pod_template["spec"];
  return pod.has_sidecar && !spec["hostPID"].is_true() && spec["shareProcessNamespace"] != false;
}

Json sidecars_security_context(const wire::PodTemplate& pod) {
  const bool can_kill = shares_processes(pod) && !runs_as_unnamed_user(pod);
  const int64_t user = can_kill ? games_own(pod, "runAsUser").integer() : kNobody;
  Json capabilities{{"drop", Json::array().push("ALL")}};
  if (user == 0) capabilities.add("add", Json::array().push("KILL"));
  return {{"runAsNonRoot", user != 0},         {"runAsUser", user},
          {"allowPrivilegeEscalation", false}, {"readOnlyRootFilesystem", true},
          {"capabilities", capabilities},      {"seccompProfile", {{"type", "RuntimeDefault"}}}};
}

std::string why_sidecar_cannot_kill(const wire::PodTemplate& pod) {
  if (!pod.has_sidecar) return "";
  if (!shares_processes(pod)) return "with hostPID, or without shareProcessNamespace, the sidecar cannot see the game";
  return runs_as_unnamed_user(pod) ? "with runAsNonRoot and no runAsUser, the sidecar cannot kill the game" : "";
}

}  // namespace fleet::kubernetes
