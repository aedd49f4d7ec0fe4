// How the fleet is doing, and what needs an operator's attention.

#include "base/text.h"
#include "config/config.h"
#include "service/api/handlers.h"
#include "service/index/trouble.h"

namespace fleet::api {

namespace {

struct Concern {
  static constexpr std::array<std::string_view, 8> kKinds = {"servers", "deployments", "nodes",  "machines",
                                                             "tickets", "store",       "config", "webhooks"};

  std::string_view kind;
  std::string id;
  std::string message;

  static void fields(auto& self, auto& field) {
    field(one_of("kind", kKinds), self.kind);
    field(about("id", "A deployment, a node, or fleet-state's `trouble`; or empty"), self.id)("message", self.message);
  }
};

struct Overview {
  int64_t ready = 0;
  int64_t in_use = 0;
  int64_t players = 0;
  size_t queued_tickets = 0;
  std::vector<Concern> attention;

  static void fields(auto& self, auto& field) {
    field("ready", self.ready)("inUse", self.in_use)("players", self.players)("queuedTickets", self.queued_tickets);
    field("attention", self.attention);
  }

  // `kind` and `id` say where to look.
  void note(std::string_view kind, std::string_view id, const std::string& message) {
    constexpr ptrdiff_t kMostOfAKind = 8;
    const ptrdiff_t noted = std::ranges::count(attention, kind, &Concern::kind);
    if (noted < kMostOfAKind) attention.push_back({kind, std::string(id), message});
    if (noted == kMostOfAKind) attention.push_back({kind, "", cat("More ", kind, " need attention.")});
  }
};

void look_at_deployments(const ApiCall& call, const planner::Plan& plan, Overview& overview) {
  using Wait = planner::DeploymentStatus::Wait;
  for (const auto& [name, status] : plan.statuses) {
    const planner::Deployment& deployment = *call.control.cache[call.app].find_deployment(name);
    const auto add = [&, &id = name](const std::string& words) {
      overview.note("deployments", id, cat("Deployment ", id, " ", words, "."));
    };
    int64_t missing = 0;
    int64_t held_back = 0;
    for (const auto& [location, place] : status.locations) {
      missing += place.missing;
      held_back += place.is_at_max ? place.waiting : 0;
    }
    if (deployment.is_set_aside) {
      add("is set aside: " + deployment.why);
    } else if (!deployment.why.empty() && !deployment.was_rolled_back_on_request()) {
      add((deployment.stage == planner::Stage::failed ? "has failed: " : "was rolled back: ") + deployment.why);
    }
    const std::string cause = status.cause();
    if (missing > 0) add(cat("lacks ", counted(missing, "server", "servers"), cause));
    if (held_back > 0) add(cat("is at its max, and ", counted(held_back, "match waits", "matches wait")));
    if (status.is_stalled) add("has a trial that is stalled" + cause);
    if (deployment.stage == planner::Stage::removing) add("is being removed" + cause);
    if (const int64_t count = status.waiting_for(Wait::return_to_reach); count > 0) {
      add(cat("has ", counted(count, "server", "servers"), " out of reach"));
    }
    if (const int64_t count = status.waiting_for(Wait::delivery); count > 0) {
      add(cat("has ", counted(count, "pod that waits", "pods that wait"), " to deliver match files or results"));
    }
    if (deployment.is_behind_its_servers()) {
      add("is older in the store than on its servers. Those stay, but new ones run what the store has, until you "
          "deploy");
    }
    if (deployment.stage == planner::Stage::canary) add("has a canary that waits to be promoted");
  }
}

void look_at_machines(const planner::MachinePlan& plan, Overview& overview) {
  for (const auto& [group, status] : plan.statuses) {
    if (status.conditions.empty()) continue;
    overview.note("machines", "", cat("Machine group ", group, ": ", join(status.conditions, "; "), "."));
  }
  for (const wire::NodeId& name : plan.troubled) {
    overview.note("machines", "", cat("Rented machine ", name, ": ", plan.notes.at(name), "."));
  }
}

void look_at_node(const ApiCall& call, const planner::Node& node, Overview& overview) {
  constexpr Millis kUsualDelivery = 15s;
  const service::Context& context = call.service.context;
  const wire::NodeStatus& status = node.record.status;
  const auto add = [&](const std::string& words) {
    overview.note("nodes", node.id.str(), cat("Node ", node.id, " ", words, "."));
  };

  if (!node.connected()) {
    const int64_t running = call.control.cache[call.app].count_connected(node);
    add(cat("is not connected",
            running == 0 ? "" : ", but " + counted(running, "of its servers runs on", "of its servers run on")));
  } else if (!status.unavailable.empty()) {
    add("starts no servers: " + status.unavailable);
  }
  if (node.connected() && !status.spot_problem.empty()) add("would miss a spot notice: " + status.spot_problem);
  if (node.connected() && !status.slow_downloads.empty()) add("downloads a build at under 1 MB/s");
  if (const auto twin = schema::kTwins.get(context.store, schema::kTwins.key(call.app, node.id.str()))) {
    add(cat("has a twin at ", *twin, ", which is turned away. Give that machine another --node-id"));
  }

  const auto oldest = std::ranges::min_element(status.finishers, {}, &wire::Finisher::since);
  if (oldest != status.finishers.end() && oldest->since + kUsualDelivery <= context.now()) {
    add(cat("has match files or results of ", counted(std::ssize(status.finishers), "server", "servers"),
            " to deliver. Those of ", oldest->role.server, " have waited since ", rfc3339(oldest->since), ": ",
            oldest->problem.empty() ? cat("see `fleetctl servers ", oldest->role.server, "`") : oldest->problem));
  }
  if (node.draining && status.unsent > 0) add(cat("is not drained until ", status.unsent, " demos or events are sent"));
}

void look_at_nodes(const ApiCall& call, Overview& overview) {
  if (const auto node = schema::kStoreChanges.get(call.service.context.store, schema::kStoreChanges.key(call.app))) {
    overview.note("store", "",
                  cat("Node ", *node,
                      " has come from another store within the last day: that one has been lost, or Discovery was "
                      "started with another --store."));
  }
  for (const auto& [id, node] : call.control.cache[call.app].nodes()) look_at_node(call, node, overview);
}

void look_at_tickets(const ApiCall& call, Overview& overview) {
  const int64_t late = call.service.tickets.queue(call.app).made_before(call.service.context.now() - 1min);
  if (late > 0) {
    overview.note("tickets", "", counted(late, "ticket has", "tickets have") + " waited for over a minute.");
  }
}

void look_at_webhooks(const ApiCall& call, Overview& overview) {
  const service::Context& context = call.service.context;
  for (const history::Webhook& hook : call.discovery.apps().webhooks) {
    const auto progress = hook.app == call.app ? history::Progress::load(context.store, hook) : std::nullopt;
    if (!progress) continue;
    if (const auto words = progress->concerns(hook, context.now()); !words.empty()) {
      overview.note("webhooks", hook.name, cat("Webhook ", hook.name, " ", join(words, ". It "), "."));
    }
  }
}

void get_overview(const ApiCall& call) {
  constexpr std::array<std::string_view, service::kTroubles.size()> kWords = {
      "", "lost touch with Discovery.", "become unhealthy.", "refused part of the fleet's config.",
      "crashed in the last 10 minutes."};
  std::array<int64_t, service::kTroubles.size()> troubled{};
  Overview overview{.queued_tickets = call.service.tickets.queued(call.app).size()};
  bool has_room = false;
  for (const auto& [id, server] : call.fleet().servers()) {
    ++troubled[static_cast<size_t>(service::trouble_of(server, call.service.context.now()))];
    overview.in_use += server.in_use() ? 1 : 0;
    overview.ready += !server.in_use() && server.in_rotation() ? 1 : 0;
    overview.players += server.counter(config::kPlayers).count;
    has_room = has_room || (server.in_rotation() && server.free(config::kSessions) > 0);
  }

  if (const Result<> room = call.service.context.store.room_for(call.app, store::Share::tickets); !room) {
    overview.note("store", "", cat("New tickets are refused: ", room.error().message, "."));
  }
  if (!call.discovery.settings.files && !call.discovery.files.catalog.builds(call.app).empty()) {
    overview.note("store", "", "No node can fetch a build that was pushed, until Discovery is given them as --files.");
  }
  if (call.discovery.apps().is_stale) {
    overview.note("config", "",
                  "Discovery's config file has a mistake, which its log names. The earlier one still holds, with all "
                  "its tokens.");
  }
  for (const std::string& warning : call.service.context.store.warnings()) overview.note("store", "", warning);
  if (!has_room && !call.fleet().servers().empty()) {
    overview.note("servers", "", "No server has room for another match.");
  }
  for (size_t trouble = 1; trouble < troubled.size(); ++trouble) {
    if (troubled[trouble] > 0) {
      overview.note("servers", service::kTroubles[trouble],
                    cat(counted(troubled[trouble], "server has ", "servers have "), kWords[trouble]));
    }
  }
  const planner::Plan plan = call.control.scaling.preview(call.app);
  look_at_deployments(call, plan, overview);
  look_at_machines(plan.machines, overview);
  look_at_nodes(call, overview);
  look_at_tickets(call, overview);
  look_at_webhooks(call, overview);
  call.answer(overview);
}

void get_trends(const ApiCall& call) { call.answer(call.discovery.trends.describe(call.app)); }

}  // namespace

void add_overview_routes(RouteTable& table) {
  table.add("getOverview", "GET", "overview", may::kRead, timed<get_overview>)
      .does("Totals, and what needs attention")
      .answers<Overview>();
  table.add("getTrends", "GET", "trends", may::kRead, timed<get_trends>)
      .does("The last hour as this instance has seen it, every 10 s, for up to 24 groups")
      .answers<service::TrendsAnswer>();
}

}  // namespace fleet::api
