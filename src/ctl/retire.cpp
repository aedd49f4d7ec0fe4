// fleetctl retire: for a release, or to scale down.

#include <algorithm>
#include <set>

#include "ctl/print.h"
#include "ctl/request.h"

namespace fleet::ctl {

namespace {

using Ids = std::set<std::string>;

constexpr auto kFleetPath = "/v1/apps/{app}/fleet-state";

// A server that is disconnected counts as busy, since nobody can say whether it is in use.
Result<Ids> still_busy(const Json& fleet, const Ids& ids, bool exit) {
  Ids retired;
  for (const Json& retirement : fleet["retirements"].items()) retired.insert(retirement["serverId"].text());
  Ids busy;
  if (exit) std::ranges::set_intersection(ids, retired, std::inserter(busy, busy.end()));
  for (const Json& server : fleet["servers"].items()) {
    const std::string& id = server["serverId"].text();
    // A supervisor may have started a new agent under the same id.
    if (!ids.contains(id) || (exit && !retired.contains(id))) continue;
    if (!retired.contains(id)) return Error{id + " is in the fleet, and not retired any more"};
    if (server["inUse"] != false || server["reason"] == "disconnected") busy.insert(id);
  }
  return busy;
}

Result<> wait_for(Client& client, const Ids& ids, bool exit) {
  return poll(client, kFleetPath, [&](const Result<Json>& fleet) -> Progress {
    const Result<Ids> busy = fleet ? still_busy(*fleet, ids, exit) : fleet.error();
    if (!busy) return busy.error();
    if (busy->empty()) return Result<>();
    return cat("waiting for ", *busy->begin(), busy->size() > 1 ? cat(" and ", busy->size() - 1, " more") : "");
  });
}

struct Retire {
  std::vector<std::string> servers;
  std::string version;
  std::vector<std::string> meta;
  bool exit = false;
  bool wait = false;
  bool undo = false;

  void declare(CommandLine& line) {
    line.arguments("SERVER", servers, "Their ids");
    line.option("--game-version", "TEXT", version, "Instead: all of this version");
    line.repeated("--meta", "KEY=VALUE", meta, "Instead: all with this meta");
    line.flag("--exit", exit, "Have each agent exit once it is not in use");
    line.flag("--wait", wait, "Wait until none is in use, or with --exit until all have left");
    line.flag("--undo", undo, "Return them to rotation, even while they are away");
  }

  Result<Ids> choose(Client& client) const {
    const bool has_selector = !version.empty() || !meta.empty();
    if (has_selector == !servers.empty()) {
      return usage("name some servers, or select them with --game-version or --meta");
    }
    if (!has_selector) return Ids(servers.begin(), servers.end());

    Body flags;
    const Json wanted_meta = flags.pairs("--meta", meta, false);
    const Result<Json> fleet = flags.finish() ? client.call("GET", kFleetPath) : flags.finish();
    if (!fleet) return fleet.error();
    const auto is_selected = [&](const Json& server) {
      return (version.empty() || server["version"] == version) &&
             std::ranges::all_of(wanted_meta.members(),
                                 [&](const Json::Member& one) { return server["meta"][one.key] == one.value; });
    };
    Ids ids;
    for (const char* list : {"servers", undo ? "retirements" : "servers"}) {
      for (const Json& server : (*fleet)[list].items()) {
        if (is_selected(server)) ids.insert(server["serverId"].text());
      }
    }
    if (ids.empty()) return Error{"no server matches. `fleetctl servers` lists them."};
    return ids;
  }

  Result<> run(Client& client, Output output) const {
    if (undo && (exit || wait)) return usage("--undo goes with neither --exit nor --wait");
    const Result<Ids> ids = choose(client);
    if (!ids) return ids.error();

    const std::string_view outcome = undo   ? "is back in rotation."
                                     : exit ? "is retiring: its agent exits once it is not in use."
                                            : "is retiring: it finishes its sessions and takes nothing new.";
    size_t failures = 0;
    for (const std::string& id : *ids) {
      const auto answer =
          client.call(undo ? "DELETE" : "POST", server_path(id) + "/retire", exit ? Json{{"exit", true}} : Json());
      const Result<> shown = show(answer, output, [&](const Json&) { return cat(printable(id), " ", outcome, "\n"); });
      if (shown) continue;
      if (ids->size() == 1) return shown.error();
      tell(cat(id, ": ", shown.error().message));
      ++failures;
    }
    if (failures > 0) return Error{cat("it failed for ", failures, " of ", ids->size(), " servers")};
    return wait ? wait_for(client, *ids, exit) : Result<>();
  }
};

}  // namespace

void add_retire(CommandGroup& commands) { commands.add<Retire>("retire", "Take servers out of rotation"); }

}  // namespace fleet::ctl
