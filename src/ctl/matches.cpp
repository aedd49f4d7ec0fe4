// The commands that do what a studio's backend would.

#include "ctl/request.h"
#include "io/process.h"

namespace fleet::ctl {

namespace {

Result<> show_fields(const Result<Json>& answer, Output output, const std::vector<std::string>& keys) {
  return show(answer, output, [&](const Json& fields) {
    std::vector<Row> rows;
    for (const std::string& key : keys) {
      if (!fields[key].is_null()) rows.push_back({key, text_of(fields[key])});
    }
    for (const Json& one : fields["playerSessions"].items()) {
      rows.push_back({"playerSession", cat(text_of(one["playerSessionId"]), " for ", text_of(one["playerId"]))});
    }
    return table(rows);
  });
}

// The flags of every command that asks for a place on a server.
struct PlaceRequest {
  std::string key;
  std::string context;
  std::string version;
  std::vector<std::string> meta;

  virtual ~PlaceRequest() = default;
  virtual void declare(CommandLine& line) {
    line.option("--key", "KEY", key, "Asking again with it gives the same answer");
    line.option("--context", "JSON", context, "An object for the game");
    line.option("--game-version", "TEXT", version, "Only servers of this version");
    line.repeated("--meta", "KEY=VALUE", meta, "Only servers with this meta");
  }

  void add_filters(Body& body) const {
    Json filters{{"meta", body.pairs("--meta", meta, false)}};
    if (!version.empty()) filters.add("version", version);
    body.set("filters", std::move(filters));
  }
};

constexpr auto kPrivateHelp = "Keep its server off the list, and from quick-joins";

struct Allocate : PlaceRequest {
  std::vector<std::string> claims;
  std::string wait_ms;
  bool is_private = false;

  void declare(CommandLine& line) override {
    PlaceRequest::declare(line);
    line.repeated("--claim", "COUNTER=N", claims, "Default sessions=1");
    line.option("--wait-ms", "N", wait_ms, "How long it may wait for a server, up to 60000");
    line.flag("--private", is_private, kPrivateHelp);
  }

  Result<> run(Client& client, Output output) const {
    Body body;
    body.text("idempotencyKey", key.empty() ? io::secure_random().uuid() : key);
    body.set("claims", claims.empty() ? Json{{"sessions", 1}} : body.pairs("--claim", claims, true));
    body.number("waitMs", "--wait-ms", wait_ms);
    body.context(context);
    if (is_private) body.set("private", true);
    add_filters(body);
    return show_fields(body.post(client, "/v1/apps/{app}/allocations"), output,
                       {"allocationId", "serverId", "ip", "port", "replayed"});
  }
};

struct QueueTicket : PlaceRequest {
  std::string size;
  std::string party;
  std::string teams;
  std::string queue;
  std::vector<std::string> players;
  bool join_in_progress = false;
  bool wait = false;
  bool is_private = false;

  void declare(CommandLine& line) override {
    PlaceRequest::declare(line);
    line.option("--size", "N", size, "Players in a match");
    line.option("--party", "N", party, "Players on this ticket; default 1");
    line.option("--teams", "N", teams, "Teams of equal size in a match");
    line.option("--queue", "NAME", queue, "Default \"default\"");
    line.repeated("--player", "ID", players, "For the roster");
    line.flag("--join-in-progress", join_in_progress, "Accept a seat in a running match");
    line.flag("--wait", wait, "Wait until it is matched");
    line.flag("--private", is_private, kPrivateHelp);
  }

  Result<> run(Client& client, Output output) const {
    if (size.empty()) return usage("say how many players make a match, as in --size 4");
    Body body;
    body.number("sessionSize", "--size", size).number("partySize", "--party", party).text("queue", queue);
    body.text("ticketId", key).set("joinInProgress", join_in_progress);
    body.number("teams", "--teams", teams);
    if (!players.empty()) body.text("playerId", players.back());
    if (players.size() > 1 && cat(players.size()) == party) body.set("playerIds", players);
    body.context(context);
    if (is_private) body.set("private", true);
    add_filters(body);

    Result<Json> answer = body.post(client, "/v1/apps/{app}/tickets");
    while (wait && answer && (*answer)["status"] == "queued") {
      answer = client.call(
          "GET", cat("/v1/apps/{app}/tickets/", percent_encode((*answer)["ticketId"].text()), "?waitMs=5000"));
      if (!answer && answer.error().code == "not_found") {
        return Error{"the ticket expired or was cancelled before it found a match"};
      }
    }
    return show_fields(answer, output,
                       {"ticketId", "status", "allocationId", "serverId", "ip", "port", "backfill", "team"});
  }
};

struct ReserveSeats : PlaceRequest {
  std::vector<std::string> servers;
  std::vector<std::string> players;
  std::string seats;
  std::string ttl;

  void declare(CommandLine& line) override {
    PlaceRequest::declare(line);
    line.arguments("SERVER", servers, "Leave it out for a quick-join");
    line.repeated("--player", "ID", players, "Whom a seat is for");
    line.option("--seats", "N", seats, "Default: one for each player, or 1");
    line.option("--ttl", "SECONDS", ttl, "Default 60");
  }

  Result<> run(Client& client, Output output) const {
    if (servers.size() > 1) return usage("name one server, or none for a quick-join");
    const bool is_quick_join = servers.empty();
    Body body;
    if (!players.empty()) body.set("seats", players.size()).set("playerIds", players);
    body.number("seats", "--seats", seats).number("ttlSeconds", "--ttl", ttl);
    body.text(is_quick_join ? "idempotencyKey" : "reservationId", key).context(context);
    if (is_quick_join) add_filters(body);
    const std::string path =
        is_quick_join ? "/v1/apps/{app}/quick-join" : server_path(servers.front()) + "/reservations";
    return show_fields(body.post(client, path), output,
                       {"reservationId", "serverId", "ip", "port", "seats", "expiresIn"});
  }
};

}  // namespace

void add_matches(CommandGroup& commands) {
  commands.add<Allocate>("allocate", "Start a match on a server");
  commands.add<QueueTicket>("ticket", "Queue a player or party for the matchmaker");
  commands.add<ReserveSeats>("reserve", "Hold seats on a server, or on the best one");
}

}  // namespace fleet::ctl
