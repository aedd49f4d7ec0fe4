// What the history costs: in allocations, in memory, and as it grows.
//
// Pages are the median of 200, from stores in which each player has about 100 matches.

#include <thread>

#include "service/registry/history_recorder.h"
#include "service/store/sqlite_store.h"
#include "swarm.h"

namespace fleet::bench {

namespace {

constexpr int64_t kPlayersInAMatch = 4;
constexpr int64_t kMatchesOfAPlayer = 100;
constexpr auto kRoomForAll = "4096";  // In megabytes.

Json roster_among(int64_t players, Random& random) {
  Json roster = Json::array();
  for (int seat = 0; seat < kPlayersInAMatch; ++seat) {
    roster.push({{"playerId", cat("player-", random.between(1, players))}});
  }
  return roster;
}

int64_t players_of(int64_t matches) { return matches * kPlayersInAMatch / kMatchesOfAPlayer; }

// By Discovery's own code, but with no agents to wait for.
void store_matches(const std::string& path, int64_t count) {
  io::Loop loop;
  const auto store = store::open_sqlite(loop, "filler", path, [](const Error& error) { give_up(error.message); });
  if (!store) give_up(store.error().message);
  (*store)->retain({.bytes = size_t{4096} << 20});
  (*store)->open();
  Random random(1);
  const std::string app = "dev";
  for (int64_t stored = 0; stored < count;) {
    store::Transaction writes;
    for (const int64_t last = stored + 20'000; stored < last; ++stored) {
      service::Server server{.identity = {ServerId(cat("gs-", stored % 1000))}};
      wire::MatchReport report{.id = AllocationId(random.uuid()),
                               .started_at = loop.now(),
                               .ended_at = loop.now(),
                               .roster = roster_among(players_of(count), random)};
      service::HistoryRecorder(app, loop.now(), writes.entries).reported(server, report);
      report.outcome = wire::MatchOutcome::completed;
      report.result = {R"({"winner":1})"};
      service::HistoryRecorder(app, loop.now(), writes.entries).reported(server, report);
    }
    (*store)->commit(std::move(writes), [&](store::Outcome outcome) {
      if (outcome != store::Outcome::committed) give_up("the store did not take the matches");
      loop.stop();
    });
    loop.run();
  }
}

// A Discovery that has kept so many.
class Archive {
 public:
  explicit Archive(int64_t matches) : matches_(matches) {
    Words command = discovery_command(port_);
    store_matches(command.back(), matches);
    command.insert(command.end(), {"--history-mb", kRoomForAll});
    discovery_.emplace(command);
  }

  double page_milliseconds() {
    Http http(port_);
    std::vector<double> samples(200);
    for (double& sample : samples) {
      const std::string request = Http::request(
          "GET",
          cat("/v1/apps/dev/matches?player=player-", random_.between(1, std::max<int64_t>(players_of(matches_), 1))));
      std::string page;
      sample = milliseconds_of([&] { page = http.call(request); });
      if (matches_ > 0 && (*Json::parse(page))["returned"] != 50) give_up("a player's page is not full");
    }
    return median(samples);
  }

  double rss_mib() const { return discovery_->rss_kib() / 1024; }

 private:
  int64_t matches_;
  std::string port_ = free_port();
  std::optional<Child> discovery_;
  Random random_{2};
};

}  // namespace

void measure_history() {
  using enum Target::Kind;
  {
    Fleet with(1000);
    Fleet without(1000, {"--history-mb", "0"});
    Random random(1);
    const auto compare = [&](Row row, const std::function<Json()>& context) {
      std::tie(row.value, row.baseline) = median_round(
          7, [&] { return with.allocation_rate(context); }, [&] { return without.allocation_rate(context); });
      report(row);
    };
    compare({.what = "Allocate and end, with history",
             .unit = "/s",
             .baseline_is = "without",
             .target = {ratio_at_least, 0.8}},
            [] { return Json(); });
    compare({.what = "The same with rosters of four",
             .unit = "/s",
             .baseline_is = "without",
             .target = {ratio_at_least, 0.8}},
            [&] { return Json{{"roster", roster_among(100'000, random)}}; });
  }
  Archive empty(0);
  Archive small(100'000);
  Archive large(1'000'000);
  empty.page_milliseconds();
  const auto [of_large, of_small] =
      median_round(7, [&] { return large.page_milliseconds(); }, [&] { return small.page_milliseconds(); });
  report({"A player's 50 matches, of 1,000,000 kept", "ms", of_large, of_small, "of 100,000", {ratio_at_most, 2}});
  report({"Discovery's RSS after those pages",
          "MiB",
          large.rss_mib(),
          empty.rss_mib(),
          "with none kept",
          {at_most_more, 4}});
}

}  // namespace fleet::bench
