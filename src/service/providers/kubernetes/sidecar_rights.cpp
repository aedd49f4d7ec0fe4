#include "service/providers/kubernetes/sidecar_rights.h"

#include <algorithm>

#include "base/text.h"

namespace fleet::kubernetes {

namespace {

constexpr int64_t kNobody = 65532;
constexpr std::string_view kAgent = wire::PodTemplate::kAgentContainer;

const Json& setting_of(const wire::PodTemplate& pod, const Json& container, std::string_view key) {
  const Json& own = container["securityContext"][key];
  return own.is_null() ? pod.pod_template["spec"]["securityContext"][key] : own;
}

// Null if only the image knows.
const Json& user_of(const wire::PodTemplate& pod, const Json& container) {
  return setting_of(pod, container, "runAsUser");
}

bool runs_as_unnamed_user(const wire::PodTemplate& pod) {
  return user_of(pod, pod.game()).is_null() && setting_of(pod, pod.game(), "runAsNonRoot").is_true();
}

bool lists(const Json& capabilities, std::string_view name) {
  return std::ranges::any_of(capabilities.items(), [&](const Json& one) {
    return one.text() == name || one.text() == cat("CAP_", name) || one.text() == "ALL";
  });
}

bool is_granted(const Json& container, std::string_view capability) {
  const Json& context = container["securityContext"];
  return context["privileged"].is_true() || lists(context["capabilities"]["add"], capability);
}

// A process can read the variables and the files of another of its user, and root can become any user.
bool is_hidden_from_game(const wire::PodTemplate& pod, const Json& container) {
  const Json& games = user_of(pod, pod.game());
  const Json& its = user_of(pod, container);
  if (games.integer() == 0 || is_granted(pod.game(), "SYS_PTRACE") || is_granted(pod.game(), "SETUID")) return false;
  return !its.is_null() && its != games;
}

// The name of a container that sharing processes might open to the game. The sidecar guards itself.
std::optional<std::string> exposed_helper(const wire::PodTemplate& pod) {
  const Json& spec = pod.pod_template["spec"];
  for (const Json& one : spec["containers"].items()) {
    const std::string& name = one["name"].text();
    if (name != pod.container && name != kAgent && !is_hidden_from_game(pod, one)) return name;
  }
  for (const Json& one : spec["initContainers"].items()) {
    if (one["restartPolicy"] == "Always" && !is_hidden_from_game(pod, one)) return one["name"].text();
  }
  return std::nullopt;
}

bool may_kill(const wire::PodTemplate& pod, const Json& sidecar, const Json& container) {
  const Json& user = user_of(pod, sidecar);
  if (user.is_null()) return false;
  if (user == user_of(pod, container)) return true;
  return user.integer() == 0 &&
         (is_granted(sidecar, "KILL") || !lists(sidecar["securityContext"]["capabilities"]["drop"], "KILL"));
}

}  // namespace

bool shares_processes(const wire::PodTemplate& pod) {
  const Json& spec = pod.pod_template["spec"];
  if (!pod.has_sidecar || spec["hostPID"].is_true()) return false;
  const Json& wish = spec["shareProcessNamespace"];
  return wish.is_null() ? !exposed_helper(pod) : wish.is_true();
}

bool has_own_hook(const Json& container) { return !container["lifecycle"]["preStop"].is_null(); }

Json sidecars_security_context(const wire::PodTemplate& pod, bool collects_files) {
  const bool can_kill = shares_processes(pod) && !runs_as_unnamed_user(pod);
  const int64_t user = can_kill ? user_of(pod, pod.game()).integer() : kNobody;
  Json capabilities{{"drop", Json::array().push("ALL")}};
  if (user == 0) capabilities.at("add").push("KILL");
  // The files are those of the image's user, whoever that is.
  if (collects_files && can_kill && user_of(pod, pod.game()).is_null()) capabilities.at("add").push("DAC_OVERRIDE");
  return {{"runAsNonRoot", user != 0},         {"runAsUser", user},
          {"allowPrivilegeEscalation", false}, {"readOnlyRootFilesystem", true},
          {"capabilities", capabilities},      {"seccompProfile", {{"type", "RuntimeDefault"}}}};
}

std::string why_sidecar_cannot_kill(const wire::PodTemplate& pod) {
  if (!pod.has_sidecar) return "";
  const Json& spec = pod.pod_template["spec"];
  if (!shares_processes(pod)) {
    if (spec["hostPID"].is_true() || !spec["shareProcessNamespace"].is_null()) {
      return "with hostPID, or without shareProcessNamespace, the sidecar cannot see the game";
    }
    return cat("shareProcessNamespace is left off, since it might let the game read the secrets of the container ",
               exposed_helper(pod).value_or(""), ": unless the template sets it, the sidecar cannot see the game");
  }
  const Json& own = spec["containers"].find("name", kAgent)["securityContext"];
  if (own.is_null() && runs_as_unnamed_user(pod)) {
    return "with runAsNonRoot and no runAsUser, the sidecar cannot kill the game";
  }
  const Json sidecar = Json().set("securityContext", own.is_null() ? sidecars_security_context(pod, false) : own);
  for (const Json& one : spec["containers"].items()) {
    const std::string& name = one["name"].text();
    if (name == kAgent) continue;
    if (has_own_hook(one)) {
      return cat("the sidecar does not kill the container ", name, ", which has its own preStop hook");
    }
    if (may_kill(pod, sidecar, one)) continue;
    return cat("the sidecar cannot kill the container ", name, ", having neither its runAsUser nor root's KILL");
  }
  return "";
}

}  // namespace fleet::kubernetes
