// What the history is told of a match beyond its result: its usage, its log and its core.

#include "agent/agent.h"
#include "io/process.h"

namespace fleet::agent {

namespace {

evidence::Courier::Setup courier_for(const Settings& settings, const Metrics& metrics) {
  const std::string temporary = io::environment("TMPDIR");
  evidence::Courier::Setup courier{.scratch = temporary.empty() ? "/tmp" : temporary,
                                   .server = settings.setup.identity.id,
                                   .discovery = *settings.discovery,
                                   .tls = settings.tls,
                                   .token =
                                       [&settings] {
                                         const auto upstream = settings.upstream();
                                         return upstream ? Result<std::string>(upstream->token) : upstream.error();
                                       },
                                   .is_linked = [&metrics] { return metrics.linked.load(); }};
  std::string& root = courier.discovery.target;
  root.resize(std::min(root.rfind(wire::kSocketPath), root.size()));
  if (settings.launch_folder) {
    courier.spool = settings.launch_folder->evidence();
    courier.scratch = settings.launch_folder->path();
  }
  return courier;
}

}  // namespace

void Agent::gather_evidence(discovery::Link::Host& link) {
  keeper_.emplace(
      loop_, evidence::Keeper::Setup{config_.keep, settings_.setup.wraps_game, courier_for(settings_, metrics_)},
      evidence::Keeper::Host{
          .visit_last_lines = [this](size_t count, const auto& visit) { fleet_->game_log.visit_last(count, visit); },
          .filed = [this](const auto& match, const auto& file) { fleet_->link.report_file(match, file); }});

  std::vector<uint16_t> ports;
  ports.reserve(settings_.local.ports.size());
  for (const auto& [name, port] : settings_.local.ports) ports.push_back(port);
  usage_meter_.emplace(
      loop_, ports,
      game::UsageMeter::Host{.roots = [this] { return sidecar_game_ ? sidecar_game_->processes() : game_.processes(); },
                             .found = [this](const std::vector<pid_t>& all) { keeper_->saw(all); },
                             .measured =
                                 [this](const session::UsageSpan& span) {
                                   server_.access([&](session::Server& server) { server.measured(span); });
                                 }});

  link.follow_matches = [this](const std::vector<session::MatchEvent>& news, bool takes_evidence) {
    std::vector<const wire::MatchReport*> reports;
    reports.reserve(news.size());
    for (const session::MatchEvent& match : news) reports.push_back(&match.report);
    keeper_->follow(reports, takes_evidence);
    usage_meter_->set_match_running(keeper_->is_match_running());
  };
}

}  // namespace fleet::agent
