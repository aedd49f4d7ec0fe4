// fleetctl machines.

#include "ctl/request.h"

namespace fleet::ctl {

namespace {

std::string describe_group(const Json& group) {
  std::vector<Row> facts = {
      {"group", cat(group["name"].text(), group["location"].is_null() ? "" : " in " + group["location"].text(),
                    group["spot"].is_true() ? ", spot" : "")},
      {"machines", cat(group["machines"].items().size(), " now, min ", text_of(group["min"]), ", max ",
                       text_of(group["max"]), ", ", text_of(group["hours"]), " hours so far")},
      {"wanted", cat(text_of(group["wanted"]), group["reason"].is_null() ? "" : ": " + group["reason"].text())}};
  for (const Json& note : group["notes"].items()) facts.push_back({"note", note.text()});
  std::vector<Row> rows = {{"MACHINE", "STATE", "HOURS", "SERVERS", "IN USE", "NOTE"}};
  for (const Json& machine : group["machines"].items()) {
    Row& row = rows.emplace_back();
    for (const char* key : {"name", "state", "hours", "servers", "inUse"}) row.push_back(text_of(machine[key]));
    row.push_back(machine["note"].text());
  }
  return table(facts) + (rows.size() > 1 ? "\n" + table(rows) : "");
}

struct ListMachines {
  static Result<> run(Client& client, Output output) {
    return show(client.call("GET", "/v1/apps/{app}/machines"), output, [](const Json& answer) {
      std::vector<std::string> groups;
      for (const Json& group : answer["groups"].items()) groups.push_back(describe_group(group));
      return groups.empty() ? "No groups. An app's `machines` in Discovery's config says where to rent.\n"
                            : join(groups, "\n");
    });
  }
};

}  // namespace

void add_machines(CommandGroup& commands) {
  commands.add<ListMachines>("machines", "Show the groups of rented machines, and why each is that size");
}

}  // namespace fleet::ctl
