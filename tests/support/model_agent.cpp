#include "support/model_agent.h"

namespace fleet::test {

using session::Server;

ModelAgent::ModelAgent(Scheduler& scheduler, const std::string& id, const config::Config& config, uint64_t seed,
                       Hooks hooks, const wire::Meta& meta)
    : link(scheduler,
           {.access = {[this](const Server::Event& event) { step(event); }},
            .dial = hooks.dial,
            .note = [](const LogEntry&) {},
            .has_launch_token = !hooks.launch.empty(),
            .report_file = hooks.report_file,
            .note_use = hooks.note_use},
           seed),
      scheduler_(scheduler),
      hooks_(std::move(hooks)),
      locked_server_(scheduler,
                     {.identity = {ServerId(id), id, "", {{"game", 7777}}},
                      .instance_id = hooks_.launch.empty() ? Random(seed).uuid() : hooks_.launch,
                      .meta = meta,
                      .fleet_member = true,
                      .wraps_game = true},
                     config,
                     {.view_changed =
                          [this](const session::SharedView&) {
                            if (hooks_.changed) scheduler_.post(hooks_.changed);
                            return Task();
                          },
                      .carry_out = [this](const session::Effect& effect) { carry_out(effect); }}) {
  locked_server_.access([this](const Server& stepped) { server_ = &stepped; });
  if (hooks_.is_finisher) {
    step(&Server::set_finishing);
    step([](Server& stepped) { std::ignore = stepped.leave({}); });
  } else {
    step(&Server::boot);
  }
  link.start();
}

void ModelAgent::step(const Server::Event& event) {
  locked_server_.access([&](Server& stepped) { hooks_.run_event ? hooks_.run_event(stepped, event) : event(stepped); });
}

void ModelAgent::end_game(const ExitStatus& status) {
  if (!std::exchange(game_runs_, false)) return;
  step([&](Server& stepped) { stepped.exited(status); });
  step(&Server::stopped);
}

void ModelAgent::leave() {
  link.await_reports_kept(hooks_.report_wait,
                          [this] { link.say_goodbye("", hooks_.finished ? hooks_.finished : [] {}); });
}

void ModelAgent::carry_out(const session::Effect& effect) {
  std::visit(Overloaded{
                 [&](session::StatusChanged changed) { link.status_changed(changed.urgent); },
                 [&](const wire::Exit& exit) { link.report_exit(exit); },
                 [&](session::Prepare) { step([](Server& stepped) { stepped.prepared({}); }); },
                 [&](session::Launch) {
                   game_runs_ = true;
                   step([](Server& stepped) { stepped.launched({}); });
                   if (hooks_.started) hooks_.started();
                 },
                 [&](session::StopGame) {
                   if (hooks_.stopping_game && game_runs_) hooks_.stopping_game();
                   end_game({143, "SIGTERM"});
                 },
                 [&](session::AnnounceDrain) { link.announce_drain([this] { step(&Server::drain_announced); }); },
                 [&](session::Finish) {
                   if (!hooks_.finishing) return leave();
                   hooks_.finishing([this] { leave(); });
                 },
                 [](const auto&) {},
             },
             effect);
}

}  // namespace fleet::test
