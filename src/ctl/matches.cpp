// The commands that do what a studio's backend would.

#include "ctl/print.h"
#include "ctl/request.h"
#include "io/process.h"

namespace fleet::ctl {

namespace {

Result<Json> post(Client& client, const std::string& path, const Body& body) {
  const Result<Json> json = body.finish();
  return json ? client.call("POST", path, *json) : json;
}

Result<> show_fields(const Result<Json>& answer, const Options& options, const std::vector<std::string>& keys) {
  return show(answer, options, [&](const Json& fields) {
    std::vector<Row> rows;
    for (const std::string& key : keys) {
      if (!fields[key].is_null()) rows.push_back({key, text_of(fields[key])});
    }
    return table(rows);
  });
}

void add_privacy(Body& body, const Options& options) {
  if (options.is_private) body.set("private", true);
}

void add_filters(Body& body, const Options& options) {
  Json filters{{"meta", body.pairs("--meta", options.meta, false)}};
  if (!options.version.empty()) filters.add("version", options.version);
  body.set("filters", std::move(filters));
}

}  // namespace

Result<> allocate(Client& client, const Options& options) {
  Body body;
  body.text("idempotencyKey", options.key.empty() ? io::secure_random().uuid() : options.key);
  body.set("claims", options.claims.empty() ? Json{{"sessions", 1}} : body.pairs("--claim", options.claims, true));
  body.number("waitMs", "--wait-ms", options.wait_ms);
  add_privacy(body.context(options.context), options);
  add_filters(body, options);
  return show_fields(post(client, "/v1/apps/{app}/allocations", body), options,
                     {"allocationId", "serverId", "ip", "port", "replayed"});
}

Result<> ticket(Client& client, const Options& options) {
  if (options.size.empty()) return usage("say how many players make a match, as in --size 4");
  Body body;
  body.number("sessionSize", "--size", options.size)
      .number("partySize", "--party", options.party)
      .text("queue", options.queue);
  body.text("ticketId", options.key).set("joinInProgress", options.join_in_progress);
  body.number("teams", "--teams", options.teams);
  if (!options.players.empty()) body.text("playerId", options.players.back());
  if (options.players.size() > 1 && cat(options.players.size()) == options.party) {
    body.set("playerIds", options.players);
  }
  add_privacy(body.context(options.context), options);
  add_filters(body, options);

  Result<Json> answer = post(client, "/v1/apps/{app}/tickets", body);
  while (options.wait && answer && (*answer)["status"] == "queued") {
    answer = client.call("GET",
                         cat("/v1/apps/{app}/tickets/", percent_encode((*answer)["ticketId"].text()), "?waitMs=5000"));
    if (!answer && answer.error().code == "not_found") {
      return Error{"the ticket expired or was cancelled before it found a match"};
    }
  }
  return show_fields(answer, options,
                     {"ticketId", "status", "allocationId", "serverId", "ip", "port", "backfill", "team"});
}

Result<> reserve(Client& client, const Options& options) {
  if (options.words.size() > 1) return usage("name one server, or none for a quick-join");
  const bool is_quick_join = options.words.empty();
  Body body;
  if (!options.players.empty()) body.set("seats", options.players.size()).set("playerIds", options.players);
  body.number("seats", "--seats", options.seats).number("ttlSeconds", "--ttl", options.ttl);
  body.text(is_quick_join ? "idempotencyKey" : "reservationId", options.key).context(options.context);
  if (is_quick_join) add_filters(body, options);
  const std::string path =
      is_quick_join ? "/v1/apps/{app}/quick-join" : server_path({.server = options.words.front()}) + "/reservations";
  return show_fields(post(client, path, body), options,
                     {"reservationId", "serverId", "ip", "port", "seats", "expiresIn"});
}

}  // namespace fleet::ctl
