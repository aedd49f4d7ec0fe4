#include "service/registry/operations.h"

namespace fleet::service {

bool Operations::knows(const PeerAddress& server) const {
  return context_.fleets[server.app].find(server.server) != nullptr || retirements_.find(server.app, server.server);
}

void Operations::direct(const PeerAddress& server, const std::optional<Retirement>& wanted, const Done& done,
                        const Audit& audit) {
  Transaction intent = wanted ? Retirements::save(server.app, server.server, *wanted)
                              : Transaction().erase(Retirements::key(server.app, server.server));
  const auto describe = [](const std::optional<Retirement>& one) {
    return Json{{"retiring", one.has_value()}, {"exit", one && !one->exit_run.empty()}};
  };
  const Json before = describe(retirements_.find(server.app, server.server));
  if (before != describe(wanted)) audit.add_event(intent, context_.now(), before, describe(wanted));
  context_.store.commit(std::move(intent), [this, server, done](Outcome outcome) {
    if (outcome != Outcome::committed) return done(store::unavailable());
    // An agent answers in order, so by this reply it has acted.
    router_.ask(server, wire::GetStatus{}, [done](const wire::Reply&) { done({}); });
  });
}

void Operations::retire(const PeerAddress& server, bool exit, const Done& done, const Audit& audit) {
  const Server* known = context_.fleets[server.app].find(server.server);
  if (known == nullptr) return done(not_found("server"));
  const Retirement retirement{.version = known->identity.version, .exit_run = exit ? known->agent_instance : ""};
  direct(server, retirement, done, audit);
}

void Operations::end_retirement(const PeerAddress& server, const Done& done, const Audit& audit) {
  if (!knows(server)) return done(not_found("server"));
  direct(server, std::nullopt, done, audit);
}

void Operations::forget(const PeerAddress& server, const Done& done, const Audit& audit) {
  if (!knows(server)) return done(not_found("server"));
  router_.ask(server, Json{{"type", AgentGateway::kDismiss}}, [this, server, done, audit](const wire::Reply&) {
    const auto remove = [this, server, audit](Transaction& writes) {
      audit.add_event(writes, context_.now());
      writes.erase(Retirements::key(server.app, server.server));
      ServerRegistry::add_removal(context_, server.app, server.server, "removed", writes);
      return Result<>();
    };
    store::update(context_.store, ServerRegistry::owner_key(server.app, server.server), remove, done);
  });
}

void Operations::collect_config_results(const std::string& app, std::function<void(const ConfigResults&)> done) {
  std::vector<ServerId> ids;
  for (const auto& [id, server] : context_.fleets[app].servers()) ids.push_back(id);
  if (ids.empty()) return done({});

  struct Progress {
    ConfigResults results;
    size_t left;
    std::function<void(const ConfigResults&)> done;
  };
  const auto progress = std::make_shared<Progress>(Progress{{}, ids.size(), std::move(done)});
  context_.slicer.for_each(std::move(ids), [this, app, progress](const ServerId& id) {
    const auto count = [progress, id](const wire::Reply& reply) {
      ConfigResults& results = progress->results;
      if (!reply) {
        ++results.unanswered;
      } else if (const std::string& reason = (*reply)["status"]["config_error"].text(); reason.empty()) {
        ++results.applied;
      } else {
        results.refusals[reason].push_back(id);
      }
      if (--progress->left == 0) progress->done(results);
    };
    router_.ask({app, id}, wire::to_json(wire::GetStatus{}), count, kConfigTimeout);
  });
}

}  // namespace fleet::service
