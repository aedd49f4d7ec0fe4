// How the matchmaker, the server list and the planner grow with their input.
//
// Each is called directly, in 15 rounds that each take the median of 11 calls. Matching runs about ten times the
// instructions for ten times the tickets, and the rest of its ratio is the processor's cache.

#include "tools.h"

#include "service/index/listing.h"
#include "service/matchmaker/match.h"
#include "service/planner/plan.h"

namespace fleet::bench {

namespace {

constexpr Time kNow{1'790'000'000s};
constexpr int kZones = 8;

double typical_milliseconds(const std::function<void()>& work) {
  std::vector<double> samples(11);
  for (double& sample : samples) sample = milliseconds_of(work);
  return median(samples);
}

void fill(service::ServerIndex& index, int servers) {
  Random random(1);
  for (int number = 0; number < servers; ++number) {
    const int64_t players = random.between(0, 16);
    index.put({.identity = {ServerId(cat("gs-", number)), cat("Server ", number)},
               .status = {.lifecycle = {wire::State::ready, wire::Reason::none},
                          .meta = {{"location", cat("zone-", number % kZones)},
                                   {"mode", random.one_in(2) ? "ctf" : "dm"},
                                   {"xp", cat(random.between(0, 99))}},
                          .counters = {{"players", {players, 16, 16 - players}}, {"sessions", {0, 1, 1}}}}});
  }
}

// Parties, skill windows and latency ceilings, with a server for every match.
template <int Teams>
double matching(int count) {
  Random random(1);
  std::vector<matchmaker::Ticket> tickets(count);
  std::vector<const matchmaker::Ticket*> waiting;
  for (matchmaker::Ticket& ticket : tickets) {
    const auto skill = static_cast<double>(random.between(0, 3000));
    ticket = {.created_at = kNow,
              .session_size = 8,
              .party_size = random.between(1, 3),
              .attributes = {{"skill", skill}},
              .rules = {{"skill", skill, 200}},
              .teams = Teams,
              .balance_by = Teams > 0 ? "skill" : ""};
    for (int zone = 0; zone < kZones; ++zone) {
      ticket.latency.set(cat("zone-", zone), static_cast<double>(random.between(10, 120)));
    }
    ticket.latency.ceiling = 100;
    waiting.push_back(&ticket);
  }
  service::ServerIndex index;
  fill(index, count / 3);
  std::vector<matchmaker::Host> hosts;
  for (const auto& [id, server] : index.servers()) {
    hosts.push_back({&server.identity, &server.status.meta, server.location(), 1});
  }
  return typical_milliseconds([&] {
    const matchmaker::TurnResult plan = matchmaker::plan(waiting, hosts, kNow);
    if (std::ssize(plan.matches) < count / 5) give_up("too few matches formed");
    for (const matchmaker::Match& match : plan.matches) {
      if (match.teams.empty() != (Teams == 0)) give_up("a match has no teams");
    }
  });
}

// Each party asks for a server of its own.
double matching_private_lobbies(int count) {
  std::vector<wire::Meta> metas(count);
  std::vector<matchmaker::Ticket> tickets(count);
  const wire::Identity identity;
  std::vector<matchmaker::Host> hosts;
  std::vector<const matchmaker::Ticket*> waiting;
  for (int number = 0; number < count; ++number) {
    tickets[number].filters.meta = metas[number] = {{"lobby", cat(number)}};
    hosts.push_back({&identity, &metas[number], "zone", 1});
    waiting.push_back(&tickets[number]);
  }
  return typical_milliseconds([&] {
    if (std::ssize(matchmaker::plan(waiting, hosts, kNow).matches) != count) give_up("too few matches formed");
  });
}

double listing(int count) {
  service::ServerIndex index;
  fill(index, count);
  const service::ListQuery query{.selection = {.seats = 1,
                                               .conditions = {{"mode", service::MetaFilter::Op::eq, {"ctf"}},
                                                              {"xp", service::MetaFilter::Op::ge, {"20"}}}}};
  return typical_milliseconds([&] {
    if (service::list_servers({&index}, query).servers.size() != query.limit) give_up("the page is not full");
  });
}

// A peak: four servers in five are in use, which leaves each location short of its buffer.
double scaling(int count) {
  constexpr int kServersOnANode = 50;
  Json locations = Json::object();
  for (int zone = 0; zone < kZones; ++zone) locations.add(cat("zone-", zone), Json::object());
  const Json file{{"name", "ranked"},
                  {"version", "1"},
                  {"command", Json::array().push("game")},
                  {"locations", locations},
                  {"scale", {{"ready", "21%"}, {"max", count}}}};
  planner::Deployment deployment;
  deployment.apply(*read_json(file, planner::read_deployment_file), kNow - 1h);
  deployment.stage = planner::Stage::complete;
  planner::FleetState fleet;
  fleet.set_deployment(deployment.name, deployment);

  Random random(1);
  for (int first = 0; first < count; first += kServersOnANode) {
    const wire::NodeId node(cat("node-", first));
    planner::NodeRecord record{
        .location = cat("zone-", first / kServersOnANode % kZones), .capacity = 64, .owner = "instance"};
    for (int number = first; number < first + kServersOnANode; ++number) {
      const planner::Launch launch{.role = {ServerId(cat("ranked-", number)), "ranked", 1},
                                   .id = wire::LaunchId(random.uuid()),
                                   .node = node,
                                   .location = record.location,
                                   .created_at = kNow - 1h,
                                   .has_worked = true};
      const service::Server server{
          .status = {.lifecycle = {wire::State::ready, wire::Reason::none}, .in_use = !random.one_in(5)}};
      fleet.set_launch(launch.role.server, launch, kNow);
      fleet.set_server(launch.role.server, &server, kNow);
      record.occupied[cat(number)] = {.state = wire::SlotState::running, .launch = launch.id};
    }
    fleet.set_node(node, std::move(record), kNever, kNow);
  }
  planner::PlannerMemory memory;
  return typical_milliseconds([&] {
    if (planner::plan(fleet, {}, memory, kNow).starts.empty()) give_up("the planner starts nothing");
  });
}

// Fifty deployments, each in every location, and fifty nodes in each. Every deployment lacks servers.
double scaling_many_pools(int count) {
  constexpr int kDeployments = 50;
  const int zones = count / 500;
  Json locations = Json::object();
  for (int zone = 0; zone < zones; ++zone) locations.add(cat("zone-", zone), Json::object());
  planner::FleetState fleet;
  for (int number = 0; number < kDeployments; ++number) {
    const Json file{{"name", cat("game-", number)},
                    {"version", "1"},
                    {"command", Json::array().push("game")},
                    {"locations", locations}};
    planner::Deployment deployment;
    deployment.apply(*read_json(file, planner::read_deployment_file), kNow - 1h);
    deployment.stage = planner::Stage::complete;
    fleet.set_deployment(deployment.name, deployment);
  }
  for (int number = 0; number < zones * kDeployments; ++number) {
    const planner::NodeRecord record{.location = cat("zone-", number % zones), .owner = "instance"};
    fleet.set_node(wire::NodeId(cat("node-", number)), record, kNever, kNow);
  }
  planner::PlannerMemory memory;
  return typical_milliseconds([&] {
    if (planner::plan(fleet, {}, memory, kNow).offers.empty()) give_up("the planner offers nothing");
  });
}

void report_growth(Row row, double (*measure)(int count)) {
  std::tie(row.value, row.baseline) = median_round(15, [&] { return measure(10'000); }, [&] { return measure(1000); });
  report(row);
}

}  // namespace

void measure_cores() {
  const Target linear{Target::Kind::ratio_at_most, 15};
  report_growth({.what = "Matching 10,000 tickets", .unit = "ms", .baseline_is = "1,000 tickets"}, matching<0>);
  report_growth({.what = "The same in two balanced teams", .unit = "ms", .baseline_is = "1,000 tickets"}, matching<2>);
  report_growth({.what = "Each with a filter of its own", .unit = "ms", .baseline_is = "1,000 tickets"},
                matching_private_lobbies);
  report_growth(
      {.what = "A filtered page from 10,000 servers", .unit = "ms", .baseline_is = "1,000 servers", .target = linear},
      listing);
  report_growth({.what = "The planner's plan for 10,000 servers",
                 .unit = "ms",
                 .baseline_is = "1,000 servers",
                 .target = {Target::Kind::ratio_at_most, 12}},
                scaling);
  report_growth({.what = "The same for 1,000 pools on 1,000 full nodes",
                 .unit = "ms",
                 .baseline_is = "100 of each",
                 .target = linear},
                scaling_many_pools);
}

}  // namespace fleet::bench
