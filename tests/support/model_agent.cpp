#include "support/model_agent.h"

namespace fleet::test {

using session::Server;

ModelAgent::ModelAgent(Scheduler& scheduler, const std::string& id, const config::Config& config, uint64_t seed,
                       Hooks hooks, const wire::Meta& meta)
    : server({.identity = {ServerId(id), id, "", {{"game", 7777}}},
              .instance_id = Random(seed).uuid(),
              .meta = meta,
              .fleet_member = true,
              .wraps_game = true},
             config, scheduler.now()),
      link(scheduler,
           {.access = [this](const Server::Event& event) { step(event); },
            .dial = hooks.dial,
            .note = [](const Note&) {}},
           seed),
      scheduler_(scheduler),
      hooks_(std::move(hooks)),
      timer_(scheduler) {
  step(&Server::boot);
  link.start();
}

void ModelAgent::step(const Server::Event& event) {
  session::Effects effects = server.step(scheduler_.now(), [&](Server& stepped) {
    if (event) hooks_.run_event ? hooks_.run_event(stepped, event) : event(stepped);
  });
  if (server.deadline() < timer_.due()) timer_.at(server.deadline(), [this] { step(nullptr); });
  if (effects.empty()) return;
  scheduler_.post([this, effects = std::move(effects)] {
    for (const session::Effect& effect : effects) carry_out(effect);
  });
}

void ModelAgent::end_game(const session::ExitStatus& status) {
  if (!std::exchange(game_runs_, false)) return;
  step([&](Server& stepped) { stepped.exited(status); });
  step(&Server::stopped);
}

void ModelAgent::carry_out(const session::Effect& effect) {
  std::visit(Overloaded{
                 [&](session::StatusChanged changed) { link.status_changed(changed.urgent); },
                 [&](const wire::Exit& exit) { link.report_exit(exit); },
                 [&](session::Prepare) { step([](Server& stepped) { stepped.prepared({}); }); },
                 [&](session::Launch) {
                   game_runs_ = true;
                   step([](Server& stepped) { stepped.launched({}); });
                 },
                 [&](session::StopGame) { end_game({143, "SIGTERM"}); },
                 [&](const session::ViewChanged&) {
                   if (hooks_.changed) hooks_.changed();
                 },
                 [](const auto&) {},
             },
             effect);
}

}  // namespace fleet::test
