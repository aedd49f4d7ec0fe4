// fleet-discovery, from its first instruction to its last.

#include <unistd.h>

#include <csignal>

#include "cli/command_line.h"
#include "grpc/server.h"
#include "io/file_changes.h"
#include "io/log.h"
#include "io/process.h"
#include "io/secret.h"
#include "io/worker.h"
#include "net/sha256.h"
#include "process/tool_runner.h"
#include "service/api/grpc_allocator.h"
#include "service/players/tokens.h"
#include "service/providers/kubernetes/pod_provider.h"
#include "service/store/backup.h"
#include "service/store/redis_store.h"
#include "service/store/sqlite_store.h"

namespace {

using namespace fleet;

constexpr auto kProgram = "fleet-discovery";
constexpr Millis kStopTimeout = 8s;  // Longer than a call waits for an agent.

constexpr auto kExamples =
    R"(Each flag but --backup and --restore can also come from a variable: --store from FLEET_STORE, and so on.
Redis's password comes from FLEET_REDIS_PASSWORD, and its user, if any, from FLEET_REDIS_USER. Anonymous
player tokens are signed with FLEET_PLAYER_SECRET. --config and the certificate are read again
when they change, or on SIGHUP.

Examples:
  FLEET_TOKEN=secret fleet-discovery       # one app, "dev", with one token of every scope
  fleet-discovery --listen 0.0.0.0:9350 --config discovery.json --store redis://redis:6379
  fleet-discovery --store redis://redis:6379 --backup monday.db)";

struct Flags {
  std::string listen = "127.0.0.1:9350";
  std::string grpc_listen;
  std::string config;
  std::string dev_app = "dev";
  std::string store = "fleet-discovery.db";
  std::string files;
  std::string redis_ca_file;
  bool redis_may_lose_data = false;
  std::string tls_cert;
  std::string tls_key;
  std::string public_rate = "200";
  std::string max_connections = cat(net::HttpServer::kMaxConnections);
  std::string history_days = "7";
  std::string history_mb;
  std::vector<std::string> trusted_proxies;
  cli::LogFlags log;
  // Lists, so that an empty name is not taken for an absent flag, which would start a server.
  std::vector<std::string> backup;
  std::vector<std::string> restore;
};

cli::CommandLine declare(Flags& flags) {
  cli::CommandLine line(kProgram, "Keeps track of a fleet's game servers, and gets matches and players onto them.",
                        kExamples);
  line.option("--listen", "HOST:PORT", flags.listen, "Default 127.0.0.1:9350; port 0 picks a free one");
  line.option("--grpc-listen", "HOST:PORT", flags.grpc_listen, "Serve Agones's allocator over gRPC too");
  line.option("--config", "FILE", flags.config, "Apps, tokens and locations");
  line.option("--dev-app", "ID", flags.dev_app, "The one app's id when there is no --config; default dev");
  line.option("--store", "FILE|redis://HOST:PORT", flags.store,
              "Default fleet-discovery.db; instances can share Redis");
  line.option("--files", "DIR|s3://BUCKET/PREFIX", flags.files,
              "For pushed builds; default: beside a --store that is a file");
  line.option("--redis-ca-file", "FILE", flags.redis_ca_file,
              "Trust these CAs for a rediss:// store; default: the system's");
  line.flag("--redis-may-lose-data", flags.redis_may_lose_data,
            "Make a new store on a Redis with no append-only file or replica");
  line.option("--tls-cert", "FILE", flags.tls_cert, "Serve HTTPS with this PEM certificate chain");
  line.option("--tls-key", "FILE", flags.tls_key, "And its key");
  line.option("--public-rate", "N", flags.public_rate,
              "Requests a second per address without a token; default 200, 0 for any");
  line.option("--max-connections", "N", flags.max_connections,
              "HTTP connections; default 4096. Agents get the rest of ulimit -n");
  line.repeated("--trusted-proxy", "CIDR", flags.trusted_proxies, "Believe X-Forwarded-For from these addresses");
  line.option("--history-days", "N", flags.history_days, "How long matches and events are kept; default 7");
  line.option("--history-mb", "N", flags.history_mb,
              "And how much of them; default 1024, or 256 in Redis; 0 for no history");
  flags.log.declare(line);
  line.ignore_environment();
  line.repeated("--backup", "FILE", flags.backup, "Copy --store, which may be in use, to a new file, and exit");
  line.repeated("--restore", "FILE", flags.restore, "Fill an empty --store from a backup, and exit");
  return line;
}

Result<api::Apps> read_apps(const Flags& flags, bool has_player_secret) {
  const std::string& path = flags.config;
  if (path.empty()) {
    auto token = io::read_secret("FLEET_TOKEN");
    if (!token) return token.error();
    if (token->empty()) {
      *token = io::random_secret();
      io::write_all(STDOUT_FILENO,
                    cat("The token of app \"", flags.dev_app, "\", until this process ends: ", *token, "\n"));
    }
    return api::dev_app(flags.dev_app, *token, has_player_secret);
  }
  const auto text = io::read_file(path);
  if (!text) return text.error();
  auto apps = api::read_apps(*text);
  if (!apps) return Error{cat(path, ": ", apps.error().message)};
  for (history::Webhook& hook : apps->webhooks) {
    const Result<> loaded = hook.load();
    if (!loaded) return Error{cat(path, ": webhook ", hook.name, ": ", loaded.error().message)};
  }
  if (!apps->certificate_files.empty() && flags.tls_cert.empty()) {
    return Error{cat(path, ": clientCertificates need --tls-cert and --tls-key")};
  }
  if (const Result<> loaded = apps->load_certificates(); !loaded) return Error{cat(path, ": ", loaded.error().message)};
  return apps;
}

Result<api::Apps> load_apps(const Flags& flags) {
  const auto secret = io::read_secret("FLEET_PLAYER_SECRET");
  if (!secret) return secret.error();
  if (!secret->empty() && secret->size() < players::kLeastSecretBytes) {
    return Error{"FLEET_PLAYER_SECRET must have at least 32 characters, as `openssl rand -hex 32` prints"};
  }
  auto apps = read_apps(flags, !secret->empty());
  if (!apps) return apps;
  apps->player_secret = *secret;
  for (const auto& [app, settings] : apps->players) {
    if (settings.tokens.anonymous && secret->empty()) {
      log::warn(app, " has anonymous tokens, which need FLEET_PLAYER_SECRET");
    }
  }
  for (const std::string& warning : apps->warnings) log::warn(flags.config, ": ", warning);
  return apps;
}

Result<std::optional<store::RedisAddress>> read_redis_address(const Flags& flags) {
  const std::string_view where = flags.store;
  const std::string& ca_file = flags.redis_ca_file;
  const bool has_tls = where.starts_with("rediss://");
  const std::string_view scheme = has_tls ? "rediss://" : "redis://";
  if (!has_tls && !ca_file.empty()) return Error{"--redis-ca-file needs --store rediss://HOST:PORT"};
  if (where.find('/') == std::string_view::npos && where.find(':') != std::string_view::npos &&
      parse_host_port(where)) {
    return Error{cat("--store looks like an address: write redis://", where, ", or ./", where, " for a file")};
  }
  if (where.find("://") == std::string_view::npos) return std::optional<store::RedisAddress>();
  if (where.find('@') != std::string_view::npos) return Error{"--store takes no password: set FLEET_REDIS_PASSWORD"};
  if (!where.starts_with(scheme)) return Error{"--store must be a file or redis://HOST:PORT, or rediss:// for TLS"};
  const auto tls = has_tls ? net::client_tls(ca_file) : net::TlsContext();
  if (!tls) return tls.error();
  const auto parts = split(where.substr(scheme.size()), '/');
  const auto server = parse_host_port(parts.front(), 6379);
  const auto database =
      cli::read_number("--store's database", parts.size() > 1 && !parts[1].empty() ? parts[1] : "0", 0, INT32_MAX);
  if (!server || !database) return server ? database.error() : Error{"--store " + server.error().message};
  return std::optional(store::RedisAddress{*server, *database, io::environment("FLEET_REDIS_USER"),
                                           io::environment("FLEET_REDIS_PASSWORD"), *tls, flags.redis_may_lose_data});
}

// For each port, or null without TLS.
struct Tls {
  net::TlsContext http;
  net::TlsContext grpc;
};

// A browser may ask its user for a certificate, so the HTTP port wants none unless some app takes them.
Result<Tls> load_tls(const Flags& flags, const api::Apps& apps) {
  if (flags.tls_cert.empty() != flags.tls_key.empty()) return Error{"--tls-cert and --tls-key go together"};
  if (flags.tls_cert.empty()) return Tls();
  const auto http = net::server_tls(flags.tls_cert, flags.tls_key);
  const auto grpc = http ? net::server_tls(flags.tls_cert, flags.tls_key) : http;
  if (!grpc) return grpc.error();
  if (!apps.authorities.empty()) net::ask_for_certificates(*http);
  net::ask_for_certificates(*grpc);
  net::speak_http2(*grpc);
  return Tls{*http, *grpc};
}

Result<store::Retention> read_retention(const Flags& flags, bool is_in_memory) {
  const std::string usual = is_in_memory ? cat(store::kUsualRedisHistoryMb) : "1024";
  const auto days = cli::read_number("--history-days", flags.history_days, 1, 3650);
  const auto megabytes =
      cli::read_number("--history-mb", flags.history_mb.empty() ? usual : flags.history_mb, 0, 1 << 19);
  if (!days || !megabytes) return days ? megabytes.error() : days.error();
  return store::Retention{*days * 24h, static_cast<size_t>(*megabytes) << 20};
}

// Instances that share a Redis must share their files too, so they have no default.
Result<files::Storage::Open> read_file_storage(const Flags& flags, bool has_redis) {
  if (flags.files.starts_with(config::kBucketScheme)) {
    const auto bucket = files::bucket_storage(flags.files);
    return bucket ? bucket : Error{"--files: " + bucket.error().message};
  }
  if (flags.files.find("://") != std::string::npos) return Error{"--files must be a folder or s3://BUCKET/PREFIX"};
  if (!flags.files.empty()) return files::folder_storage(flags.files);
  const bool is_a_file = !has_redis && !flags.store.empty() && flags.store != ":memory:";
  return is_a_file ? files::folder_storage(flags.store + ".files") : files::Storage::Open();
}

size_t grpc_connections() { return std::min(api::GrpcAllocator::kMaxConnections, io::open_file_limit() / 16); }

// What the flags come to. A mistake in these is the only kind that starting again cannot mend.
struct Settings {
  HostPort address;
  std::optional<store::RedisAddress> redis;
  Tls tls;
  api::Apps apps;
  store::Retention retention;
  std::optional<kubernetes::Settings> kubernetes;
  std::optional<HostPort> grpc_address;
  api::Discovery::Settings api{.limits = api::Limits(io::open_file_limit())};
};

Result<Settings> load_settings(const Flags& flags) {
  const auto address = parse_host_port(flags.listen);
  if (!address) return Error{"--listen " + address.error().message};
  const auto public_rate = cli::read_number("--public-rate", flags.public_rate, 0, 1'000'000);
  if (!public_rate) return public_rate.error();
  const auto connections = cli::read_number("--max-connections", flags.max_connections, 64, 65'536);
  if (!connections) return connections.error();
  const auto redis = read_redis_address(flags);
  if (!redis) return redis.error();
  const auto apps = load_apps(flags);
  if (!apps) return apps.error();
  const auto tls = load_tls(flags, *apps);
  if (!tls) return tls.error();

  const auto retention = read_retention(flags, redis->has_value());
  if (!retention) return retention.error();
  if (retention->bytes == 0 && !apps->webhooks.empty()) {
    return Error{"webhooks need the history, which --history-mb 0 turns off"};
  }

  Settings settings{*address, *redis, *tls, *apps, *retention};
  if (!apps->kubernetes.is_null()) {
    const auto cluster = kubernetes::load_settings(apps->kubernetes);
    if (!cluster) return Error{cat(flags.config, ": ", cluster.error().message)};
    settings.kubernetes = *cluster;
  }
  const auto storage = read_file_storage(flags, redis->has_value());
  if (!storage) return storage.error();
  settings.api.files = *storage;
  size_t open_files = io::open_file_limit();
  if (!flags.grpc_listen.empty()) {
    const auto grpc_address = parse_host_port(flags.grpc_listen);
    if (!grpc_address) return Error{"--grpc-listen " + grpc_address.error().message};
    settings.grpc_address = *grpc_address;
    open_files -= grpc_connections();
  }
  settings.api.limits = api::Limits(open_files, static_cast<size_t>(*connections));
  settings.api.public_rate = static_cast<double>(*public_rate);
  for (const std::string& network : flags.trusted_proxies) {
    const Result<> added = settings.api.proxies.add(network);
    if (!added) return Error{"--trusted-proxy " + added.error().message};
  }
  return settings;
}

// The files that may change while we run. One that cannot be used leaves what it had given before.
struct Reloader {
  void check(bool forced, api::Discovery& discovery) {
    const bool took_none = discovery.apps().authorities.empty();
    if ((config.any() || forced) && !flags.config.empty()) reload_config(discovery);
    const bool must_ask_anew = took_none != discovery.apps().authorities.empty();
    if ((certificate.any() || forced || must_ask_anew) && !flags.tls_cert.empty()) reload_certificate(discovery.apps());
  }

  void reload_config(api::Discovery& discovery) const {
    auto apps = load_apps(flags);
    if (!apps) {
      log::error(apps.error().message, "; keeping the config as it was");
      return discovery.note_failed_reload();
    }
    if (apps->kubernetes != discovery.apps().kubernetes) log::warn("a change to kubernetes takes a restart");
    discovery.reload(std::move(*apps));
    log::info("read ", flags.config, " again");
  }

  void reload_certificate(const api::Apps& apps) const {
    const auto tls = load_tls(flags, apps);
    if (!tls) return log::error(tls.error().message, "; keeping the certificate as it was");
    set_tls(*tls);
    log::info("read ", flags.tls_cert, " again");
  }

  const Flags& flags;
  std::function<void(const Tls&)> set_tls;
  io::FileChanges config{{flags.config}};
  io::FileChanges certificate{{flags.tls_cert, flags.tls_key}};
};

// For the matchmaker's searches. The worker's thread starts with the first, since many fleets have no tickets.
void run_off_the_loop(io::Loop& loop, std::optional<io::Worker>& worker, Task work, Task done) {
  if (!worker || !worker->started()) worker.emplace();
  io::Loop& runner = worker->started() ? worker->loop() : loop;
  runner.post([&loop, work = std::move(work), done = std::move(done)]() mutable {
    std::exchange(work, nullptr)();
    loop.post(std::move(done));
  });
}

// Whenever the store has halved, which is when a rush is over.
void give_back_memory_as_it_shrinks(const store::Store& store, Timer& timer) {
  timer.every(5s, [&store, most = std::make_shared<size_t>()] {
    *most = std::max(*most, store.size());
    if (store.size() >= *most / 2) return;
    *most = store.size();
    io::give_back_free_memory();
  });
}

Result<> copy_store(const Flags& flags) {
  const bool restores = flags.backup.empty();
  const std::string& file = restores ? flags.restore.front() : flags.backup.front();
  if (flags.backup.size() + flags.restore.size() > 1) return Error{"give one --backup or one --restore", "usage"};
  if (file.empty()) return Error{cat(restores ? "--restore" : "--backup", " needs the name of a file"), "usage"};
  const auto redis = read_redis_address(flags);
  if (!redis) return Error{redis.error().message, "usage"};
  const store::Location location = redis->has_value() ? store::Location(**redis) : flags.store;
  const std::string_view told_kind = schema::kFileSpaces.kind;
  return restores ? store::restore(file, location, told_kind) : store::back_up(location, file, told_kind);
}

Result<> run(const Flags& flags) {
  if (!flags.backup.empty() || !flags.restore.empty()) return copy_store(flags);
  Reloader reloader{flags};
  auto settings = load_settings(flags);
  if (!settings) return Error{settings.error().message, "usage"};
  const api::Limits limits = settings->api.limits;
  if (limits.agents < service::AgentGateway::kMaxSockets) {
    log::info("the limit of ", io::open_file_limit(), " open files (ulimit -n) allows ", limits.agents, " agents and ",
              limits.connections, " HTTP connections");
  }

  io::Loop loop;
  const std::string instance = io::secure_random().uuid();
  const auto& redis = settings->redis;
  Result<> outcome;
  const auto fail = [&](const Error& error) {
    outcome = error;
    loop.stop();
  };
  const auto store =
      redis ? store::make_redis(loop, instance, *redis, fail) : store::open_sqlite(loop, instance, flags.store, fail);
  if (!store) return store.error();
  (*store)->retain(settings->retention);
  service::Service service(loop, **store, io::secure_random(),
                           [](const LogEntry& note) { log::write(note.level, note.text); });
  std::optional<io::Worker> worker;
  service.context.worker = {
      [&](Task work, Task done) { run_off_the_loop(loop, worker, std::move(work), std::move(done)); }};
  service::ControlPlane control(service, {io::random_secret, net::sha256_hex});
  process::ToolRunner machine_commands(loop, planner::Machine::kCommandTimeout);
  control.machines.run_commands_with(std::bind_front(&process::ToolRunner::run, &machine_commands));
  api::Discovery discovery(loop, service, control, std::move(settings->apps), settings->api);
  api::Api api(discovery);
  const auto is_ours = [&](const std::string& app) { return discovery.apps().agent_configs.contains(app); };
  const auto pods = kubernetes::make_provider(loop, settings->kubernetes, service.context, control.cache, is_ours);
  control.scaling.add_provider(kubernetes::kProvider, *pods);
  const auto server = net::HttpServer::open(
      loop, settings->address, settings->tls.http, limits.connections,
      {.request = [&](const auto& exchange) { api.handle(exchange); },
       .refusal = [](int status, const std::string& message) { return api::failure(status, {message}); },
       .body_limit = [&](const net::HttpExchange& exchange) { return api.body_limit(exchange); },
       .room_for_links = [&] { return discovery.room_for_links(); }});
  if (!server) return server.error();

  api::GrpcAllocator allocator(discovery, api);
  Result<std::unique_ptr<grpc::Server>> grpc_server;
  if (settings->grpc_address) {
    grpc_server = grpc::Server::open(loop, allocator.service(), *settings->grpc_address, grpc_connections());
  }
  if (!grpc_server) return grpc_server.error();
  reloader.set_tls = [&](const Tls& tls) {
    (*server)->set_tls(tls.http);
    if (*grpc_server) (*grpc_server)->set_tls(tls.grpc);
  };
  reloader.set_tls(settings->tls);

  Timer tidying(loop);
  give_back_memory_as_it_shrinks(**store, tidying);
  Timer reloading(loop);
  reloading.every(1s, [&] { reloader.check(false, discovery); });
  loop.on_signals({SIGHUP}, [&](int) { reloader.check(true, discovery); });

  // Calls in progress are answered first, since they need the agents' sockets.
  Timer stop_anyway(loop);
  loop.on_signals({SIGTERM, SIGINT}, [&](int signal) {
    if (stop_anyway.armed()) return loop.stop();
    log::info("stopping on ", io::signal_name(signal));
    stop_anyway.after(kStopTimeout, [&] { loop.stop(); });
    discovery.stop_waiting();
    const Task leave = [&, ports = std::make_shared<int>(2)] {
      if (--*ports > 0) return;
      const auto all = [](const auto&, const auto&) { return true; };
      service.gateway.close_where(all, "stopping", MessageSocket::going_away);
      control.nodes.close_where(all, "stopping", MessageSocket::going_away);
      discovery.webhooks.when_idle([&] { service.instances.leave([&] { loop.stop(); }); });
    };
    allocator.drain(leave);
    (*server)->drain(leave);
  });

  (*store)->open();
  if (!outcome) return outcome;
  if (*grpc_server) log::info("gRPC on ", HostPort{settings->grpc_address->host, (*grpc_server)->port()}.str());
  log::info("listening on ", settings->tls.http ? "https://" : "http://",
            HostPort{settings->address.host, (*server)->port()}.str());
  loop.run();
  return outcome;
}

}  // namespace

int main(int argc, char** argv) {
  io::prepare_process();
  io::raise_open_file_limit();

  Flags flags;
  const cli::CommandLine line = declare(flags);
  if (const auto status = line.parse(argc, argv)) return *status;
  const Result<> logging = flags.log.start_log(kProgram);
  const Result<> outcome = logging ? run(flags) : Error{logging.error().message, "usage"};
  return io::finish_process(
      outcome ? 0 : cli::fail(kProgram, line.blame(outcome.error().message), cli::status_for(outcome.error())));
}
