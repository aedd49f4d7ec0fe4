#pragma once

#include <algorithm>

#include "base/time.h"
#include "wire/status.h"

// The agent's settings, with their defaults. Empty text means unset.
namespace fleet::config {

inline constexpr std::string_view kPlayers = "players";
inline constexpr std::string_view kSessions = "sessions";
inline constexpr size_t kMaxCounters = 64;
inline constexpr int64_t kMaxCapacity = 1'000'000;

bool is_counter_name(std::string_view name);
inline constexpr std::string_view kCounterNameRule = "must be 1 to 50 characters from A-Z a-z 0-9 _ . -";

struct Counter {
  std::string name;
  int64_t capacity = 0;
  int64_t count = 0;        // At the game's start.
  bool is_assumed = false;  // Nobody declared it.
  bool operator==(const Counter&) const = default;
};

enum class CountMode : uint8_t { capture, lines };
inline constexpr std::array<std::string_view, 2> kCountModes = {"capture", "lines"};

struct Rcon {
  std::string command;
  std::string pattern;
  std::string answer_pattern;
  // From a preset: what it knows not to be a player's row. Any line that it cannot explain then counts as one.
  std::string other_lines;
  CountMode mode = CountMode::capture;
  Millis interval = 10s;
  bool operator==(const Rcon&) const = default;
};

// Whose rules the SDK follows.
enum class Profile : uint8_t { pingcore, agones, gamelift, playfab };
inline constexpr std::array<std::string_view, 4> kProfiles = {"pingcore", "agones", "gamelift", "playfab"};

struct GameLift {
  bool tls = true;                 // Its C++ SDK insists on TLS, and its Go SDK would refuse our certificate.
  std::vector<std::string> teams;  // The names of the matchmaker's, which only numbers them.
  bool operator==(const GameLift&) const = default;
};

struct Integration {
  Profile profile = Profile::pingcore;
  bool agones_sdk = true;
  uint16_t sdk_port = 9358;
  uint16_t grpc_port = 9357;
  std::optional<bool> require_ready;
  std::optional<bool> ready_ends_sessions;
  std::optional<bool> require_loaded;
  Seconds load_timeout = 60s;
  GameLift gamelift;
  Rcon rcon;
  bool operator==(const Integration&) const = default;
};

enum class Policy : uint8_t { restart, reset_paths, reinstall };
inline constexpr std::array<std::string_view, 3> kPolicies = {"restart", "reset-paths", "reinstall"};

struct Recycle {
  Policy policy = Policy::restart;
  std::vector<std::string> paths;  // Without "." or empty segments.
  Seconds empty = 0s;
  Seconds max_session = 0s;

  bool reaches(std::string_view path) const;  // Whether its wipe touches that file or folder under the game's root.
  bool operator==(const Recycle&) const = default;
};

enum class OnExit : uint8_t { restart, exit };
inline constexpr std::array<std::string_view, 2> kOnExits = {"restart", "exit"};

// How a game with no SDK is told of its match.
struct OnSession {
  std::vector<std::string> console;
  std::vector<std::string> exec;

  bool is_set() const { return !console.empty() || !exec.empty(); }
};

// How a game is told that it is wanted gone, beside the annotations that every one gets.
struct OnRetire {
  std::vector<std::string> console;
  wire::Meta labels;
  wire::Meta annotations;

  bool is_set() const { return !console.empty() || !labels.empty() || !annotations.empty(); }
};

struct Game {
  std::string root;
  std::string image_dir;
  std::optional<OnExit> on_exit;
  std::optional<int64_t> uid;
  std::optional<int64_t> gid;
  bool tty = false;
  OnSession on_session;
  OnRetire on_retire;
};

enum class ShutdownVia : uint8_t { standard_input, console };
inline constexpr std::array<std::string_view, 2> kShutdownVias = {"stdin", "console"};

inline constexpr std::array<std::string_view, 6> kStopSignals = {"SIGTERM", "SIGINT",  "SIGQUIT",
                                                                 "SIGHUP",  "SIGUSR1", "SIGUSR2"};
enum class StopSignal : uint8_t { term, interrupt, quit, hang_up, user1, user2 };

struct Stop {
  std::vector<std::string> commands;
  StopSignal signal = StopSignal::term;
  std::optional<Millis> shutdown_grace;
  ShutdownVia via = ShutdownVia::standard_input;
  Seconds command_timeout = 30s;
  Seconds term_timeout = 30s;
  Seconds wait_for_sessions = 0s;

  // A game that `is_asked` to stop through its SDK has the time of a command for that.
  Seconds ladder(bool is_asked = false) const {
    return (commands.empty() && !is_asked ? 0s : command_timeout) + term_timeout;
  }
  // The command's share, when the whole ladder may take only so long.
  Millis time_for_command(Millis allowed) const {
    const Millis whole = ladder(true);
    return whole == 0ms ? whole : Millis(command_timeout) * std::clamp(allowed, 0ms, whole).count() / whole.count();
  }
};

enum class Check : uint8_t { process, port, log, console, exec, sdk };
inline constexpr std::array<std::string_view, 6> kChecks = {"process", "port", "log", "console", "exec", "sdk"};

struct Health {
  static constexpr Seconds kUsualInterval = 5s;

  std::optional<Check> check;
  std::string log_pattern;
  std::vector<std::string> command;
  std::optional<Seconds> interval;
  int64_t failures = 3;
  Seconds initial_delay = 0s;  // From Ready() until a missed ping counts.
  std::optional<Seconds> start_timeout;
  Seconds session_grace = 300s;
};

enum class Protocol : uint8_t { source, quake3, econ, a2s };
inline constexpr std::array<std::string_view, 4> kProtocols = {"source", "quake3", "econ", "a2s"};

// How games bend the Source protocol. Only presets set these.
struct SourceQuirks {
  // A long answer has no end mark. Some games mirror an empty packet sent after the command; the others go quiet.
  enum class End : uint8_t { mirror_or_quiet, quiet } end = End::mirror_or_quiet;
  bool echoes_ids = true;
  bool overstates_size = false;
};

struct Console {
  std::string preset;
  Protocol protocol = Protocol::source;
  std::string host = "127.0.0.1";
  std::optional<int64_t> port;
  Millis timeout = 3s;
  bool external = false;  // It is served by a process that the game did not start.
  SourceQuirks quirks;
  bool declared = false;  // The file says something of a console.

  bool uses_udp() const { return protocol == Protocol::quake3 || protocol == Protocol::a2s; }
};

// For a game whose console we do not speak.
struct PlayerCount {
  std::vector<std::string> command;
  std::string pattern;
  Millis interval = 10s;
  std::string join_pattern;
  std::string leave_pattern;

  bool reads_log() const { return !join_pattern.empty(); }
  bool is_set() const { return reads_log() || !command.empty(); }
};

inline constexpr std::string_view kBucketScheme = "s3://";

struct Artifacts {
  std::vector<std::string> paths;
  std::string url;
  std::string spool_dir = "/var/spool/fleet-agent";
  std::optional<double> limit_mbit;
  int64_t max_spool_mb = 2048;
  // For a bucket.
  std::string endpoint;
  std::string region;
  int64_t part_mb = 1024;

  bool is_bucket() const { return url.starts_with(kBucketScheme); }
};

enum class KeepLog : uint8_t { crash, always, never };
inline constexpr std::array<std::string_view, 3> kKeepLogs = {"crash", "always", "never"};

// What of a match goes to Discovery's files.
struct Keep {
  KeepLog log = KeepLog::crash;
  bool core = false;
  int64_t core_mb = 4096;
};

struct Config {
  // The fleet's sections, which Discovery may lay over the file's.
  std::vector<Counter> counters = {{std::string(kSessions), 1}};  // As declared: see effective_counters().
  wire::Lists lists;
  Integration integration;
  Recycle recycle;

  // These name commands, hosts and folders, so only the local file sets them.
  Game game;
  Stop stop;
  Health health;
  Console console;
  PlayerCount player_count;
  Artifacts artifacts;
  Keep keep;

  // From the command line.
  int64_t max_players = 16;
  bool has_port = false;

  // What is left unset follows the profile.
  bool is_agones() const { return integration.profile == Profile::agones; }
  bool is_gamelift() const { return integration.profile == Profile::gamelift; }
  bool is_playfab() const { return integration.profile == Profile::playfab; }
  bool has_sdk() const { return integration.profile != Profile::pingcore; }
  // Such a game plays one match at a time, admits nobody before it, and is asked to stop before it is signalled.
  bool is_led_by_host() const { return is_gamelift() || is_playfab(); }
  bool requires_ready() const { return integration.require_ready.value_or(has_sdk()); }
  bool requires_loaded() const { return integration.require_loaded.value_or(is_led_by_host()); }

  bool ready_ends_sessions() const { return integration.ready_ends_sessions.value_or(is_agones()); }
  Check health_check() const { return health.check.value_or(has_sdk() ? Check::sdk : Check::process); }
  // GameLift's SDKs beat every 50 to 70 s.
  Seconds health_interval() const {
    return health.interval.value_or(is_gamelift() && health_check() == Check::sdk ? 75s : Health::kUsualInterval);
  }
  Seconds start_timeout() const { return health.start_timeout.value_or(600s); }
  // Where no check is named, a game that merely runs is not ready until it has bound its port.
  bool awaits_port() const { return has_port && !health.check && !has_sdk(); }
  Millis shutdown_grace() const { return stop.shutdown_grace.value_or(is_led_by_host() ? 30s : is_agones() ? 1s : 0s); }

  // The declared counters, and `players` if they leave it out.
  std::vector<Counter> effective_counters() const;
  void set_capacity(const std::string& counter, int64_t capacity);  // Declares it if need be.
  bool polls_console() const { return !integration.rcon.command.empty() || console.protocol == Protocol::a2s; }
  bool counts_from_outside() const { return polls_console() || player_count.is_set(); }
};

}  // namespace fleet::config
