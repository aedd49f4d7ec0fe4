#include "service/deployments/deployments.h"

#include "base/text.h"
#include "service/files/records.h"
#include "service/planner/deployment_spec.h"
#include "service/planner/machine_upkeep.h"

namespace fleet::deployments {

Result<Deployments::Edited> Deployments::edited(const std::string& app, const std::string& name, const Edit& change) {
  const planner::Deployment* known = cache_[app].find_deployment(name);
  planner::Deployment deployment = known != nullptr ? *known : planner::Deployment();
  if (deployment.is_set_aside) {
    // Later revisions get numbers that none of its servers has, so that those servers count as old.
    deployment = known->emptied(cache_[app].groups().at(name).last_launched_revision(), context_.now());
  }
  const int64_t last_revision = deployment.revisions.empty() ? 0 : deployment.revisions.back().number;
  if (const Result<> done = change(deployment); !done) return done.error();
  const Json record = to_json(deployment);
  if (const auto read_back = planner::parse_deployment(record.dump()); !read_back) {
    return Error{"it could not be read back from the store: " + read_back.error().message, "invalid_request"};
  }
  return Edited{.changed = known == nullptr || record != to_json(*known),
                .is_new_revision = deployment.target > last_revision,
                .deployment = std::move(deployment),
                .before = planner::state_of(known)};
}

Result<Deployments::Edited> Deployments::try_out(const std::string& app, const planner::DeploymentFile& file) {
  const auto& groups = cache_[app].groups();
  if (!groups.contains(file.name) && groups.size() >= kMaxDeployments) {
    return Error{cat("an app can have ", kMaxDeployments, " deployments"), "too_many_deployments"};
  }
  const planner::Deployment* known = cache_[app].find_deployment(file.name);
  const bool has_lost_servers = known != nullptr && known->is_set_aside && !groups.at(file.name).replicas.empty();
  return edited(app, file.name, [&](planner::Deployment& deployment) {
    deployment.apply(file, context_.now());
    if (has_lost_servers) deployment.try_beside_lost_servers(context_.now());
    return Result<>();
  });
}

void Deployments::apply(const std::string& app, const planner::DeploymentFile& file, const Done& done,
                        const Audit& audit) {
  const auto make = [this, app, file](Transaction& writes) -> Result<Edited> {
    Result<Edited> outcome = try_out(app, file);
    const Result<> held = outcome ? hold_build(app, file.server_template.build, writes) : Result<>();
    return held ? outcome : held.error();
  };
  save(app, file.name, make, done, audit);
}

// The write makes this deploy conflict with a sweep that is dropping the build.
Result<> Deployments::hold_build(const std::string& app, const wire::Build& build, Transaction& writes) const {
  if (build.kind() != wire::Build::Kind::folder) return {};
  const Key key = schema::kPushedBuilds.key(app, build.sha256);
  std::optional<files::PushedBuild> pushed = schema::kPushedBuilds.get(context_.store, key);
  if (!pushed) return Error{"build.id has not been pushed, or went unused for too long: push it", "unknown_build"};
  pushed->used_at = context_.now();
  schema::kPushedBuilds.put(if_unchanged(context_.store, key, writes), key, *pushed);
  return {};
}

void Deployments::remove(const std::string& app, const std::string& name, const Done& done, const Audit& audit) {
  const auto make = [this, app, name](Transaction&) -> Result<Edited> {
    if (cache_[app].find_deployment(name) == nullptr) return service::not_found("deployment");
    return edited(app, name, [](planner::Deployment& deployment) {
      deployment.stage = planner::Stage::removing;
      return Result<>();
    });
  };
  save(app, name, make, done, audit);
}

void Deployments::edit(const std::string& app, const std::string& name, const Edit& change, const Done& done,
                       const Audit& audit) {
  const auto make = [this, app, name, change](Transaction&) -> Result<Edited> {
    const planner::Deployment* known = cache_[app].find_deployment(name);
    if (known == nullptr) return service::not_found("deployment");
    if (known->is_set_aside) return Error{known->why, "unreadable"};
    return edited(app, name, change);
  };
  save(app, name, make, done, audit);
}

void Deployments::save(const std::string& app, const std::string& name, const Make& make, const Done& done,
                       const Audit& audit) {
  const auto write = [this, app, make, audit](Transaction& writes) {
    Result<Edited> outcome = make(writes);
    if (!outcome || !outcome->changed) return outcome;
    audit.add_event(writes, context_.now(), outcome->before, planner::state_of(&outcome->deployment));
    cache_.add_write(app, outcome->deployment, writes);
    return outcome;
  };
  store::update(context_.store, schema::kDeployments.key(app, name), write, done);
}

void Deployments::set_drain(const std::string& app, const wire::NodeId& node,
                            const std::optional<planner::Drain>& drain,
                            const std::function<void(const Result<>&)>& done, const Audit& audit) {
  const planner::Node* known = cache_[app].find_node(node);
  if (known == nullptr) return done(service::not_found("node"));
  if (drain && drain->deadline != kNever && !known->record.status.offer) {
    return done(Error{"its fleet-node is too old for a deadline: upgrade it", "unsupported_request"});
  }
  if (const Time at = known->record.status.reclaimed_at; !drain && at != kNever) {
    return done(Error{"its cloud takes it back at " + rfc3339(at), "node_unavailable"});
  }
  const Key key = schema::kDrains.key(app, node.str());
  Transaction writes;
  const auto describe = [](const std::optional<planner::Drain>& one) {
    return Json{{"draining", one.has_value()}, {"deadline", encode(one ? one->deadline : kNever)}};
  };
  const Json before = describe(schema::kDrains.get(context_.store, key));
  if (before != describe(drain)) audit.add_event(writes, context_.now(), before, describe(drain));
  context_.store.commit(drain ? schema::kDrains.put(writes, key, *drain) : writes.erase(key), [done](Outcome outcome) {
    done(outcome == Outcome::committed ? Result<>() : store::unavailable());
  });
}

void Deployments::forget_node(const std::string& app, const wire::NodeId& id,
                              const std::function<void(const Result<>&)>& done, const Audit& audit) {
  const auto write = [this, app, id, audit](Transaction& writes) -> Result<> {
    audit.add_event(writes, context_.now());
    const planner::Node* node = cache_[app].find_node(id);
    const planner::Machine* machine = cache_[app].find_machine(id);
    if (machine != nullptr && !machine->is_gone()) {
      cache_.add_writes(app, planner::forget_machine(cache_[app], id, context_.now()), writes);
      if (node == nullptr) return {};
    }
    if (node == nullptr) return service::not_found("node");
    if (node->connected()) return Error{"the node is connected: drain it, and stop it first", "in_use"};
    for (const ServerId& server : node->servers) {
      if (cache_[app].find(server)->report.connected()) {
        return Error{cat("its server ", server, " is connected, so the machine has not gone"), "in_use"};
      }
    }
    cache_.add_removal(app, *node, writes);
    return {};
  };
  store::update(context_.store, schema::kNodes.key(app, id.str()), write, done);
}

}  // namespace fleet::deployments
