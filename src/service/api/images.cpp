// Pinning an image's tag. Discovery has no registry's credentials, so it asks a node.

#include "base/text.h"
#include "service/api/handlers.h"

namespace fleet::api {

namespace {

using Pinned = std::function<void(const Result<planner::DeploymentFile>&)>;

// One node may lack the credentials, or the way to the registry. Together they take less than fleetctl waits.
constexpr size_t kNodesToAsk = 3;
constexpr Millis kLookUpTimeout = 20s;

void ask_in_turn(const ApiCall& call, const planner::DeploymentFile& file, std::vector<wire::NodeId> nodes,
                 const Pinned& done) {
  const wire::NodeId node = nodes.back();
  nodes.pop_back();
  const auto take = [call, file, nodes, node, done](const Result<Json>& reply) {
    if (reply && is_sha256((*reply)["sha256"].text())) {
      planner::DeploymentFile pinned = file;
      pinned.server_template.build.sha256 = (*reply)["sha256"].text();
      return done(pinned);
    }
    if (!nodes.empty()) return ask_in_turn(call, file, nodes, done);
    done(
        Error{cat("build.image cannot be pulled on ", node, ": ", reply ? "it gives no digest" : reply.error().message),
              "image_unavailable"});
  };
  ask_node(call, node, {{"type", "find_image"}, {"image", file.server_template.build.image}}, take, kLookUpTimeout);
}

}  // namespace

void pin_image(const ApiCall& call, planner::DeploymentFile file, const Pinned& done) {
  if (!file.server_template.build.is_unpinned()) return done(std::move(file));
  std::vector<wire::NodeId> able;
  std::string why_none = "no node is connected where it would run";
  for (const auto& [id, node] : call.control.cache[call.app].nodes()) {
    if (!node.connected() || file.policy.scale_at(node.location) == nullptr || able.size() == kNodesToAsk) continue;
    if (const std::string_view why =
            node.why_it_cannot_run({.build = wire::Build::Kind::image, .tolerates_spot = true});
        !why.empty()) {
      why_none = cat(id, " runs no images: ", why);
    } else {
      able.push_back(id);
    }
  }
  if (!able.empty()) return ask_in_turn(call, file, able, done);
  done(Error{cat("build.image has a tag, which a node must look up, and ", why_none,
                 ". An image that is named with its digest needs none"),
             "image_unavailable"});
}

}  // namespace fleet::api
