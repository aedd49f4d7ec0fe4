// What costly and long queues cost the other tickets, and the operator's views.
//
// A ticket's time is the median of 101, with 100 servers. Its baseline comes first, since a costly queue goes on taking
// a core.

#include <fstream>
#include <thread>

#include "net/sha256.h"
#include "tickets.h"

namespace fleet::bench {

namespace {

constexpr auto kTickets = "/v1/apps/dev/tickets";
constexpr int kServers = 100;
constexpr int kCostlyTickets = 200;

// From posting a ticket that fills a match by itself until it is known to be matched.
double time_to_match(const Fleet& fleet) {
  Http http(fleet.port());
  std::vector<double> samples(101);
  for (double& sample : samples) {
    std::this_thread::sleep_for(5ms);
    sample = milliseconds_of([&] {
      const auto ticket = Json::parse(http.call(Http::request("POST", kTickets, R"({"sessionSize": 1})")));
      const std::string path = cat(kTickets, "/", (*ticket)["ticketId"].text(), "?waitMs=30000");
      if ((*Json::parse(http.call(Http::request("GET", path))))["status"] != "matched") {
        give_up("a ticket stays queued");
      }
    });
  }
  return median(samples);
}

// Parties of 2 and 3 that add up to a match in very many ways, none of which fills its teams. Their windows widen, so
// the queue is searched again and again.
std::string costly_ticket(int queue, int number) {
  const Json rule{{"maxDifference", 100}, {"widenPerSecond", 1}};
  return Json{{"queue", cat("costly-", queue)},
              {"sessionSize", 64},
              {"teams", 16},
              {"partySize", number % 4 == 0 ? 2 : 3},
              {"attributes", {{"skill", 0}}},
              {"rules", {{"skill", rule}}}}
      .dump();
}

void add_backends_costly_queue(const Fleet& fleet) {
  Http http(fleet.port());
  for (int number = 0; number < kCostlyTickets; ++number) {
    http.send(Http::request("POST", kTickets, costly_ticket(0, number)));
  }
  for (int number = 0; number < kCostlyTickets; ++number) http.receive();
}

// Each player has an address of their own, and all stay within their budgets.
void add_players_costly_queues(const Fleet& fleet) {
  Http http(fleet.port());
  for (int player = 0; player < 5 * kCostlyTickets; ++player) {
    std::this_thread::sleep_for(6ms);
    const std::string from = cat("X-Forwarded-For: 10.1.", player / 256, ".", player % 256, "\r\n");
    const auto issued = Json::parse(http.call(Http::request("POST", "/v1/apps/dev/player-tokens", "", "", from)));
    const std::string ticket = costly_ticket(player / kCostlyTickets, player);
    http.call(Http::request("POST", kTickets, ticket, (*issued)["token"].text(), from));
  }
}

double time_to_inspect(const Fleet& fleet) {
  Http http(fleet.port());
  std::vector<double> samples(101);
  for (double& sample : samples) {
    sample = milliseconds_of([&] {
      for (const char* view : {"overview", "matchmaking/queues", "matchmaking/tickets?limit=1"}) {
        http.call(Http::request("GET", cat("/v1/apps/dev/", view)));
      }
    });
  }
  return median(samples);
}

Words queues_flags() {
  const Json token{{"sha256", net::sha256_hex(kToken)}, {"scopes", Words{"agent", "allocate", "read"}}};
  const Json app{{"publicId", "dev"},
                 {"tokens", Json::array().push(token)},
                 {"playerTokens", {{"anonymous", true}, {"attributes", Words{"skill"}}}}};
  const std::string path = scratch() / "queues.json";
  std::ofstream(path) << Json{{"apps", Json::array().push(app)}}.dump();
  return {"--config", path, "--trusted-proxy", "127.0.0.1"};
}

// The baseline comes first, since a queue that has been made goes on taking a core.
void compare(const std::string& what, double (*measure)(const Fleet&), void (*make_queues)(const Fleet&)) {
  const Fleet fleet(kServers, queues_flags());
  const double quiet = measure(fleet);
  make_queues(fleet);
  report({what, "ms", measure(fleet), quiet, "with none", {Target::Kind::ratio_at_most, 5}});
}

}  // namespace

void measure_queues() {
  compare("A ticket's time to its match, beside a queue of 200 parties for 16 teams", time_to_match,
          add_backends_costly_queue);
  compare("The same beside five such queues of anonymous players", time_to_match, add_players_costly_queues);
  compare("The overview and the queues' inspection, with 100,000 tickets", time_to_inspect, fill_queue);
}

}  // namespace fleet::bench
