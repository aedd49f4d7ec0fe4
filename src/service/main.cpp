// fleet-discovery, from its first instruction to its last.

#include <unistd.h>

#include <csignal>

#include "cli/command_line.h"
#include "io/log.h"
#include "io/process.h"
#include "io/secret.h"
#include "service/api/api.h"
#include "service/store/redis_store.h"
#include "service/store/sqlite_store.h"

namespace {

using namespace fleet;

constexpr auto kProgram = "fleet-discovery";
constexpr Millis kStopPatience = 8s;  // Longer than a call waits for an agent.

constexpr auto kExamples =
    R"(Each flag can also come from a variable: --store from FLEET_STORE, and so on. Redis's password
comes from FLEET_REDIS_PASSWORD, and its user, if any, from FLEET_REDIS_USER. SIGHUP reads --config again.

Examples:
  FLEET_TOKEN=secret fleet-discovery       # one app, "dev", with one token of every scope
  fleet-discovery --listen 0.0.0.0:9350 --config discovery.json --store redis://redis:6379)";

struct Flags {
  std::string listen = "127.0.0.1:9350";
  std::string config;
  std::string store = "fleet-discovery.db";
  std::string tls_cert;
  std::string tls_key;
  std::string public_rate = "200";
  cli::LogFlags log;
};

cli::CommandLine declare(Flags& flags) {
  cli::CommandLine line(kProgram, "Keeps track of a fleet's game servers, and gets matches and players onto them.",
                        kExamples);
  line.option("--listen", "HOST:PORT", flags.listen, "Default 127.0.0.1:9350; port 0 picks a free one");
  line.option("--config", "FILE", flags.config, "Apps, tokens and locations");
  line.option("--store", "FILE|redis://HOST:PORT", flags.store,
              "Default fleet-discovery.db; instances can share Redis");
  line.option("--tls-cert", "FILE", flags.tls_cert, "Serve HTTPS with this PEM certificate chain");
  line.option("--tls-key", "FILE", flags.tls_key, "And its key");
  line.option("--public-rate", "N", flags.public_rate,
              "Requests a second per address without a token; default 200, 0 for any");
  flags.log.declare(line);
  return line;
}

Result<api::Apps> load_apps(const std::string& path) {
  if (path.empty()) {
    auto token = io::read_secret("FLEET_TOKEN");
    if (!token) return token.error();
    if (token->empty()) {
      *token = io::random_secret();
      io::write_all(STDOUT_FILENO, cat("The token of app \"dev\", until this process ends: ", *token, "\n"));
    }
    return api::dev_app(*token);
  }
  const auto text = io::read_file(path);
  if (!text) return text.error();
  auto apps = api::read_apps(*text);
  return apps ? apps : Error{cat(path, ": ", apps.error().message)};
}

Result<std::unique_ptr<store::Store>> open_store(io::Loop& loop, std::string_view where) {
  constexpr std::string_view kScheme = "redis://";
  std::string instance = Random(io::random_seed()).uuid();
  if (where.find("://") == std::string_view::npos) {
    return store::open_sqlite(loop, std::move(instance), std::string(where));
  }
  if (where.find('@') != std::string_view::npos) return Error{"--store takes no password: set FLEET_REDIS_PASSWORD"};
  if (!where.starts_with(kScheme)) return Error{"--store must be a file or redis://HOST:PORT"};
  const auto parts = split(where.substr(kScheme.size()), '/');
  const auto server = parse_host_port(parts.front(), 6379);
  const auto database =
      cli::read_number("--store's database", parts.size() > 1 && !parts[1].empty() ? parts[1] : "0", 0, INT32_MAX);
  if (!server || !database) return server ? database.error() : Error{"--store " + server.error().message};
  return store::make_redis(
      loop, std::move(instance),
      {*server, *database, io::environment("FLEET_REDIS_USER"), io::environment("FLEET_REDIS_PASSWORD")});
}

Result<net::TlsContext> load_tls(const Flags& flags) {
  if (flags.tls_cert.empty() != flags.tls_key.empty()) return Error{"--tls-cert and --tls-key go together"};
  return flags.tls_cert.empty() ? net::TlsContext() : net::server_tls(flags.tls_cert, flags.tls_key);
}

void reload(const Flags& flags, api::Api& api) {
  if (flags.config.empty()) return;
  auto apps = load_apps(flags.config);
  if (!apps) return log::error(apps.error().message, "; keeping the config as it was");
  api.reload(std::move(*apps));
  log::info("read ", flags.config, " again");
}

Result<> run(const Flags& flags) {
  const auto address = parse_host_port(flags.listen);
  if (!address) return Error{"--listen " + address.error().message};
  const auto public_rate = cli::read_number("--public-rate", flags.public_rate, 0, 1'000'000);
  if (!public_rate) return public_rate.error();
  const auto tls = load_tls(flags);
  if (!tls) return tls.error();
  auto apps = load_apps(flags.config);
  if (!apps) return apps.error();

  io::Loop loop;
  const auto store = open_store(loop, flags.store);
  if (!store) return store.error();
  service::Service service(loop, **store, io::random_seed(),
                           [](const Note& note) { log::write(note.level, note.text); });
  api::Api api(service, std::move(*apps), *public_rate);
  const auto server = net::HttpServer::open(
      loop, *address, *tls,
      {.request = [&](const auto& exchange) { api.handle(exchange); },
       .refusal = [](int status, const std::string& message) { return api::failure(status, {message}); }});
  if (!server) return server.error();

  // Calls in progress are answered first, since they need the agents' sockets.
  Timer stop_anyway(loop);
  loop.on_signals({SIGHUP}, [&](int) { reload(flags, api); });
  loop.on_signals({SIGTERM, SIGINT}, [&](int signal) {
    if (stop_anyway.armed()) return loop.stop();
    log::info("stopping on ", io::signal_name(signal));
    stop_anyway.after(kStopPatience, [&] { loop.stop(); });
    api.end_streams();
    (*server)->drain([&] {
      service.gateway.close_where([](const auto&, const auto&) { return true; }, "stopping", MessageSocket::going_away);
      service.cluster.leave([&] { loop.stop(); });
    });
  });

  (*store)->open();
  log::info("listening on ", *tls ? "https://" : "http://", HostPort{address->host, (*server)->port()}.str());
  loop.run();
  return {};
}

}  // namespace

int main(int argc, char** argv) {
  io::prepare_process();
  io::raise_open_file_limit();

  Flags flags;
  const cli::CommandLine line = declare(flags);
  if (const auto status = line.parse(argc, argv)) return *status;
  Result<> outcome = flags.log.start_log(kProgram);
  if (outcome) outcome = run(flags);
  return io::finish_process(outcome ? 0 : cli::fail(kProgram, line.blame(outcome.error().message), cli::kUsageError));
}
