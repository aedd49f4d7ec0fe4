// A store at its limits: how Discovery starts with one, and what it gives back when one has emptied.
//
// The start reads from a warm page cache. Every record is held in memory, and costs 110 bytes more than its text.
// Expiry reads RSS 30 s after the last ticket has run out.

#include <thread>

#include "io/process.h"
#include "service/index/server.h"
#include "service/matchmaker/ticket.h"
#include "service/store/sqlite.h"
#include "service/store/sqlite_store.h"
#include "tickets.h"

namespace fleet::bench {

namespace {

using Connection = std::unique_ptr<sqlite3, int (*)(sqlite3*)>;

Connection open_database(const std::string& path) {
  sqlite3* opened = nullptr;
  if (sqlite3_open(path.c_str(), &opened) != SQLITE_OK) give_up("cannot open " + path);
  return {opened, sqlite3_close};
}

// Allocations' keys, as Discovery keeps them for replay. Answers their bytes.
double store_keys(const std::string& path, int64_t count) {
  if (io::Loop loop; !store::open_sqlite(loop, "filler", path, nullptr)) give_up("cannot make " + path);
  const Connection database = open_database(path);
  store::Statement(database.get(), "BEGIN").run();
  const store::Statement insert(database.get(), "INSERT INTO records VALUES (?, ?, ?, ?)");
  Random random(1);
  double bytes = 0;
  for (int64_t revision = 1; revision <= count; ++revision) {
    const std::string id = random.uuid();
    const service::Server server{.identity = {.id = ServerId(cat("gs-", revision % 10'000)),
                                              .address = "203.0.113.7",
                                              .ports = {{"game", 7777}}}};
    const Json answer = Json{{"allocationId", id}, {"status", "confirmed"}}.merge(encode(server.endpoint()));
    const std::string key = "attempt/dev/allocation:" + random.uuid();
    const std::string value = Json{{"confirmed", true}, {"id", id}, {"answer", answer}}.dump();
    if (!insert.with(revision, key, value, epoch_ms(io::wall_clock() + 600s)).run()) give_up("cannot fill " + path);
    bytes += static_cast<double>(key.size() + value.size());
  }
  store::Statement(database.get(), "COMMIT").run();
  return bytes;
}

double seconds_to_read_rows(const std::string& path) {
  const Connection database = open_database(path);
  const auto read = [](const store::Statement& row) { return !row.text(0).empty() && !row.text(1).empty(); };
  return milliseconds_of([&] { store::Statement(database.get(), "SELECT key, value FROM records").each(read); }) / 1000;
}

void measure_start() {
  using enum Target::Kind;
  const std::string port = free_port();
  const Words command = discovery_command(port);
  const double bytes = store_keys(command.back(), store::Store::kMaxRecords);
  const double bare_seconds = seconds_to_read_rows(command.back());

  const auto start = Clock::now();
  const Child discovery(command);
  Http http(port);
  double slowest = 0;
  await_health([&](const std::string& request) {
    Json health;
    slowest = std::max(slowest, milliseconds_of([&] { health = http.source()(request); }));
    if (health["status"] != "ok" && health["status"] != "loading") give_up("/health says " + health.dump());
    return health;
  });
  const double seconds = milliseconds_since(start) / 1000;
  report({"Start with 2,000,000 records", "s", seconds, bare_seconds, "SQLite reading them", {at_most, 10}});
  report({"The slowest `loading` from /health", "ms", slowest, seconds * 1000, "the whole start"});
  report({"Its peak RSS", "MB", discovery.peak_rss_kib() * 1.024 / 1000, bytes / 1e6, "the records' text"});
}

void measure_expiry() {
  Fleet fleet(20);
  fleet.allocations_p99();
  const double before = fleet.rss_mib();
  fill_queue(fleet);
  std::this_thread::sleep_for(matchmaker::kTicketLifetime + 30s);
  report({"RSS after 100,000 tickets have expired",
          "MiB",
          fleet.rss_mib(),
          before,
          "before them",
          {Target::Kind::ratio_at_most, 2}});
  fleet.check_promises();
}

}  // namespace

void measure_store() {
  measure_start();
  measure_expiry();
}

}  // namespace fleet::bench
