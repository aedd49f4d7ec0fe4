// The agents, and their games.

#include "simulation/deployment_simulation.h"
#include "wire/resources.h"

namespace fleet::test {

void DeploymentSimulation::dial(Process& process, Link& link, const Accept& accept,
                                const std::function<void(Dialled)>& done) {
  world_.after(latency(), process.guard([this, &process, &link, accept, done] {
    Instance* instance = any_instance();
    if (instance == nullptr || world_.now() < link.unreachable_until) return done({.problem = "no route"});
    const auto wire = std::make_shared<Wire>(world_, [this] { return latency(); });
    link.wire = wire;
    wire->lead_to(0, process);
    wire->lead_to(1, instance->process);
    // A real instance would first wait for its copy of the store.
    accept(*instance, [&] { return wire->end(1); }) ? done({wire->end(0)}) : done({.status = link.refusal});
  }));
}

void DeploymentSimulation::start_agent(Server& server, const Task& exit) {
  ++(server.is_finisher ? totals_.finishers : totals_.launches);
  trace(cat(server.is_finisher ? "* finisher of " : "* agent of ", server.start_request.role.server, " on ",
            server.machine));
  if (!server.is_finisher) check_launch(server);
  const wire::StartRequest& start_request = server.start_request;
  config::Config config;
  config.counters = planner::config_of(start_request.server_template).counters;
  config.integration.require_ready = true;
  config.health.check = config::Check::process;

  const Accept accept = [&start_request](Instance& instance, const auto& socket) {
    const auto holder = instance.control.tokens.holder_of(start_request.token);
    if (!holder || !instance.control.scaling.address_of(holder->address)) return false;
    instance.service.gateway.accept(kApp, socket(), {.address = "192.0.2.1", .only_id = holder->address.server.str()});
    return true;
  };
  const Task judge_stop = [this, &server] {
    if (server.agent->server().view()->stage.state != session::GameState::shutdown) check_stop(server);
  };
  ModelAgent::Hooks hooks{
      .dial = [this, &server, accept](const auto& done) { dial(server.process, server.link, accept, done); },
      .changed = [this, &server] { play(server); },
      .started =
          [this, &server] {
            server.boot.after(between(0ms, 1500ms), [this, &server] {
              const std::string& version = server.start_request.server_template.version;
              if (version.starts_with("exits")) return server.agent->end_game({1});
              if (version.starts_with("fades")) {
                server.boot.after(between(2500ms, 6s), [&server] { server.agent->end_game({1}); });
              }
              if (!version.starts_with("hangs")) server.agent->step(&session::Server::ready);
            });
          },
      .stopping_game = judge_stop,
      .finished = [&server, exit] { server.process.post(exit); },
      .finishing = [this, &server](const Task& go_on) { finish(server, go_on); },
      .report_wait = cluster_ || server.is_finisher ? Millis(7 * 24h) : 2s,
      .launch = start_request.id.str(),
      .is_finisher = server.is_finisher,
      .report_file = cluster_ ? nullptr : &server.files,
      .note_use =
          [this, &files = server.files](bool in_use) {
            files.idle_beat = in_use ? std::nullopt : std::optional(files.idle_beat.value_or(world_.now()));
          }};
  server.agent = std::make_unique<ModelAgent>(
      server.process, start_request.role.server.str(), config, random_.next(), std::move(hooks),
      wire::Meta{{"deployment", start_request.role.deployment}, {"location", server.location}});
}

void DeploymentSimulation::play(Server& server) {
  const auto& sessions = server.agent->server().ledger().sessions();
  for (const AllocationId& id : server.playing) {
    if (std::ranges::count(sessions, id, &session::Session::id) > 0) continue;
    // By then its agent has written it down.
    world_.after(10ms, server.process.guard([this, id, epoch = store_.epoch] {
      if (owed_.contains(id) && owed_.at(id).ended_in_epoch == 0) owed_.at(id).ended_in_epoch = epoch;
    }));
    upload_soon(server);
  }

  for (const session::Session& session : sessions) {
    if (!server.playing.insert(session.id).second) continue;
    ++totals_.matches;
    const bool has_replay = !server.start_request.server_template.config["artifacts"].is_null();
    if (has_replay) server.files.replays.insert(session.id);
    owed_[session.id] = {.launch = server.start_request.id, .has_arrived = !has_replay};
    const std::string& version = server.start_request.server_template.version;
    const bool crashes = version.starts_with("crashes") || version.starts_with("fades");
    world_.after(between(0ms, crashes ? 1s : 25s), server.process.guard([this, &server, crashes, id = session.id] {
      if (crashes) return server.agent->end_game({139, "SIGSEGV"});
      server.agent->step([&](session::Server& game) {
        game.ledger().sessions().size() == 1 && game.ledger().sessions().front().id == id&& random_.one_in(3)
            ? game.shutdown()
            : game.end_session(id);
      });
    }));
  }
}

}  // namespace fleet::test
