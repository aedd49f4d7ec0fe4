// fleetctl retire: for a release, or to scale down.

#include <algorithm>
#include <set>

#include "ctl/print.h"
#include "ctl/request.h"

namespace fleet::ctl {

namespace {

using Ids = std::set<std::string>;

constexpr auto kFleetPath = "/v1/apps/{app}/fleet-state";

Result<Ids> choose(Client& client, const Options& options) {
  const bool has_selector = !options.version.empty() || !options.meta.empty();
  if (has_selector == !options.words.empty()) {
    return usage("name some servers, or select them with --game-version or --meta");
  }
  if (!has_selector) return Ids(options.words.begin(), options.words.end());

  Body flags;
  const Json meta = flags.pairs("--meta", options.meta, false);
  const Result<Json> fleet = flags.finish() ? client.call("GET", kFleetPath) : flags.finish();
  if (!fleet) return fleet.error();
  const auto is_selected = [&](const Json& server) {
    return (options.version.empty() || server["version"] == options.version) &&
           std::ranges::all_of(meta.members(),
                               [&](const Json::Member& one) { return server["meta"][one.key] == one.value; });
  };
  Ids ids;
  for (const char* list : {"servers", options.undo ? "retirements" : "servers"}) {
    for (const Json& server : (*fleet)[list].items()) {
      if (is_selected(server)) ids.insert(server["serverId"].text());
    }
  }
  if (ids.empty()) return Error{"no server matches. `fleetctl servers` lists them."};
  return ids;
}

// Of one that is cut off, nobody can say whether it is in use.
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

}  // namespace

Result<> retire(Client& client, const Options& options) {
  if (options.undo && (options.exit || options.wait)) return usage("--undo goes with neither --exit nor --wait");
  const Result<Ids> ids = choose(client, options);
  if (!ids) return ids.error();

  const std::string_view outcome = options.undo   ? "is back in rotation."
                                   : options.exit ? "is retiring: its agent exits once it is not in use."
                                                  : "is retiring: it finishes its sessions and takes nothing new.";
  size_t failures = 0;
  for (const std::string& id : *ids) {
    const auto answer = client.call(options.undo ? "DELETE" : "POST", server_path({.server = id}) + "/retire",
                                    options.exit ? Json{{"exit", true}} : Json());
    const Result<> shown = show(answer, options, [&](const Json&) { return cat(printable(id), " ", outcome, "\n"); });
    if (shown) continue;
    if (ids->size() == 1) return shown.error();
    tell(cat(id, ": ", shown.error().message));
    ++failures;
  }
  if (failures > 0) return Error{cat("it failed for ", failures, " of ", ids->size(), " servers")};
  return options.wait ? wait_for(client, *ids, options.exit) : Result<>();
}

}  // namespace fleet::ctl
