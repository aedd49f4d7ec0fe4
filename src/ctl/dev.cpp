// fleetctl dev: a Discovery and some agents or a node, with their output prefixed, until they end or are interrupted.

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>
#include <algorithm>
#include <csignal>
#include <filesystem>

#include "base/text.h"
#include "ctl/children.h"
#include "ctl/commands.h"
#include "ctl/print.h"
#include "io/fd.h"
#include "io/process.h"

namespace fleet::ctl {

namespace {

constexpr int64_t kMaxServers = 200;
constexpr int64_t kMaxSlots = 64;
constexpr int64_t kPortsForASlot = 8;
constexpr Millis kRestartDelay = 500ms;
constexpr std::string_view kListening = "listening on ";

// Prefers the program beside fleetctl to one on the PATH, so that a build runs its own programs.
std::string sibling(const std::string& program) {
  std::error_code ignored;
  const std::string path = io::program_beside_us(program);
  return std::filesystem::exists(path, ignored) ? path : program;
}

int64_t free_udp_port() {
  const io::Fd probe(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{.sin_family = AF_INET};
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  return bind(probe.get(), generic, size) == 0 && getsockname(probe.get(), generic, &size) == 0
             ? ntohs(address.sin_port)
             : 0;
}

struct DevCommand {
  std::string servers;
  std::string listen = "127.0.0.1:9350";
  std::string first_port = "7777";
  std::string first_sdk_port;
  std::string config;
  std::string app;
  std::string deployment;  // A file.
  std::vector<std::string> game;

  void declare(CommandLine& line) {
    line.option("--deploy", "FILE", deployment, "Instead of GAME: run a node, and deploy this");
    line.option("--servers", "N", servers, "Default 1; with --deploy, the node's slots, and 16");
    line.option("--config", "FILE", config, "The agents' config file");
    line.option("--app", "ID", app, "The app's id; default dev. PingCore's client needs one that begins with dscp_");
    line.option("--listen", "HOST:PORT", listen, "Discovery's; default 127.0.0.1:9350");
    line.option("--port", "N", first_port, "The first game's port; default 7777, 0 for free ones");
    line.option("--sdk-port", "N", first_sdk_port, "The first SDK port; default free ones, or 9358 with no GAME");
    line.after_dashes(game);
  }

  Result<> run(const GlobalFlags& flags) const;
};

class LocalFleet {
 public:
  LocalFleet(const DevCommand& options, int64_t servers, int64_t first_port, int64_t first_sdk_port)
      : options_(options), servers_(servers), first_port_(first_port), first_sdk_port_(first_sdk_port) {
    target_.token =
        io::environment("FLEET_TOKEN").empty() ? "dsc_" + io::random_secret() : io::environment("FLEET_TOKEN");
  }

  Result<> run() {
    loop_.on_signals({SIGINT, SIGTERM, SIGHUP}, [this](int) { stop(); });
    folder_ = std::filesystem::temp_directory_path() / "fleetctl-dev-XXXXXX";
    if (mkdtemp(folder_.data()) == nullptr) return io::system_error("cannot make ", folder_);
    if (geteuid() == 0) chmod(folder_.c_str(), 0711);  // Its node then gives each server another user.
    start("discovery", discovery_command(options_.listen));
    if (outcome_) loop_.run();
    remove_dev_file(target_);
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
    return outcome_;
  }

 private:
  bool deploys() const { return !options_.deployment.empty(); }

  std::vector<std::string> discovery_command(const std::string& listen) const {
    const std::string store = deploys() ? folder_ + "/store.db" : ":memory:";
    return {sibling("fleet-discovery"), "--listen",  listen,       "--store",      store, "--files",
            folder_ + "/files",         "--dev-app", options_.app, "--log-format", "json"};
  }

  void start(const std::string& name, const std::vector<std::string>& arguments) {
    process::Command command{.arguments = arguments, .environment = process::own_environment()};
    // These would mean one thing to us and another to the programs that we start.
    std::erase_if(command.environment, [](const std::string& entry) {
      return entry.starts_with("FLEET_TOKEN") || entry.starts_with("FLEET_CONFIG=") || entry.starts_with("FLEET_APP=");
    });
    command.environment.push_back("FLEET_TOKEN=" + target_.token);
    if (name == "discovery" && io::environment("FLEET_PLAYER_SECRET").empty()) {
      command.environment.push_back("FLEET_PLAYER_SECRET=" + player_secret_);
    }
    commands_[name] = arguments;
    if (const Result<> started = children_.start(name, command); !started) fail(started.error());
  }

  // Our own programs log in JSON, which tells their lines from the game's.
  void show(const std::string& name, std::string_view line) {
    const auto entry = line.starts_with(R"({"time":)") ? Json::parse(line) : Error();
    const bool ours = entry && (*entry)["program"].text().starts_with("fleet-");
    const std::string message = !ours ? std::string(line)
                                : (*entry)["level"] == "info"
                                    ? (*entry)["message"].text()
                                    : cat((*entry)["level"].text(), ": ", (*entry)["message"].text());
    std::string prefix = name == "discovery" || deploys() ? name : name + (ours ? " agent" : " game");
    prefix.resize(std::max<size_t>(prefix.size(), 11), ' ');
    const std::string text = printable(message, Colours::keep);
    write(cat(prefix, " | ", text, text.find('\x1b') == std::string::npos ? "" : "\x1b[0m", "\n"));
    if (stopping_) return;
    if (name == "discovery" && target_.url.empty() && message.starts_with(kListening)) {
      announce(message.substr(kListening.size()));
    }
    if (name == "node" && !commands_.contains("deploy") && message == "connected to Discovery") {
      start("deploy", {sibling("fleetctl"), "--discovery", target_.url, "deploy", options_.deployment, "--wait"});
    }
  }

  // If our reader has left we stop in good order, rather than take the games down with us.
  void write(std::string_view text) {
    if (!io::write_all(STDOUT_FILENO, text) && !stopping_) stop();
  }

  void announce(std::string url) {
    target_.url = std::move(url);
    commands_["discovery"] = discovery_command(target_.url.substr(target_.url.find("//") + 2));
    if (const Result<> written = write_dev_file(target_); !written) return fail(written.error());
    write(cat("\nThe fleet page: ", target_.url, "/#token=", percent_encode(target_.token),
              "\nIn another terminal, try: fleetctl servers, fleetctl allocate, ",
              deploys() ? "fleetctl deployments" : "fleetctl logs -f gs-1", ". Ctrl-C stops it all.\n\n"));
    if (deploys()) {
      start_node();
    } else {
      start_agents();
    }
  }

  void start_node() {
    const int64_t count = servers_ * kPortsForASlot;
    const int64_t first = std::min(first_port_ == 0 ? free_udp_port() : first_port_, UINT16_MAX - count);
    start("node",
          {sibling("fleet-node"), "--discovery", target_.url, "--node-id", "dev", "--state-dir", folder_ + "/node",
           "--slots", cat(servers_), "--ports", cat(first, "-", first + count - 1), "--log-format", "json"});
  }

  void start_agents() {
    for (int64_t i = 0; i < servers_ && !stopping_; ++i) {
      const std::string id = cat("gs-", i + 1);
      const std::string port = cat(first_port_ == 0 ? free_udp_port() : first_port_ + i);
      const std::string sdk_port = cat(first_sdk_port_ == 0 ? 0 : first_sdk_port_ + i);
      std::vector<std::string> arguments = {sibling("fleet-agent"), "--discovery", target_.url, "--server-id", id};
      arguments.insert(arguments.end(), {"--port", port, "--sdk-port", sdk_port, "--log-format", "json"});
      // Only the first server gets the usual gRPC port.
      if (i > 0) arguments.insert(arguments.end(), {"--grpc-port", "0"});
      if (!options_.config.empty()) arguments.insert(arguments.end(), {"--config", options_.config});
      arguments.insert(arguments.end(), {options_.game.empty() ? "--reset-on-shutdown" : "--expand-args", "--"});
      arguments.insert(arguments.end(), options_.game.begin(), options_.game.end());
      start(id, arguments);
    }
  }

  void exited(const std::string& name, const ExitStatus& status) {
    if (stopping_ || (name == "deploy" && status.code == 0)) return;
    if (deploys() && name != "deploy" && (status.code == 0 || !status.signal.empty())) {
      write(cat(name, " has been stopped, and is started again. Games run on meanwhile.\n"));
      return restarts_.try_emplace(name, loop_).first->second.after(kRestartDelay, [this, name] {
        start(name, std::vector(commands_.at(name)));
      });
    }
    if (status.code != 0 || name == "discovery") {
      return fail({cat(
          name, " ended with status ", status.code, "; its last lines above say why",
          target_.url.empty() && status.code == 1 ? ". If the port is taken, choose another with --listen." : "")});
    }
    if (children_.running().size() <= 1) stop();
  }

  void fail(const Error& error) {
    if (outcome_) outcome_ = error;
    stop();
  }

  // Discovery is stopped last, so that the agents can say goodbye. A node's agents become our children once it has
  // gone.
  void stop() {
    signalled_.clear();  // A second signal tells an agent to hurry.
    stopping_ = true;
    restarts_.clear();
    go_on_stopping();
  }

  void go_on_stopping() {
    if (!stopping_) return;
    const auto running = children_.running();
    if (running.empty()) return loop_.stop();
    for (const auto& [pid, name] : running) {
      if ((name != "discovery" || running.size() == 1) && signalled_.insert(pid).second) kill(pid, SIGTERM);
    }
  }

  const DevCommand& options_;
  int64_t servers_;
  int64_t first_port_;
  int64_t first_sdk_port_;
  Target target_;
  std::string player_secret_ = io::random_secret();  // Kept, so that players' tokens outlast a restart of Discovery.
  io::Loop loop_;
  Children children_{loop_,
                     {.line = [this](const std::string& name, std::string_view line) { show(name, line); },
                      .exited = [this](const std::string& name, const ExitStatus& status) { exited(name, status); },
                      .reaped = [this] { go_on_stopping(); }}};
  std::string folder_;  // For the store, its files and the node.
  std::map<std::string, std::vector<std::string>> commands_;
  std::map<std::string, Timer> restarts_;
  std::set<pid_t> signalled_;
  bool stopping_ = false;
  Result<> outcome_;
};

Result<> DevCommand::run(const GlobalFlags& flags) const {
  // A game in an editor is not told the port, and so needs the usual one.
  const std::string usual_sdk_port = game.empty() ? "9358" : "0";
  const bool deploys = !deployment.empty();
  if (deploys && !(game.empty() && config.empty() && first_sdk_port.empty())) {
    return usage("--deploy goes with no GAME, --config or --sdk-port: its file says what to run");
  }
  const std::string usual_count = deploys ? "16" : "1";
  const auto count =
      cli::read_number("--servers", servers.empty() ? usual_count : servers, 1, deploys ? kMaxSlots : kMaxServers);
  const auto port = cli::read_number("--port", first_port, 0, UINT16_MAX);
  const auto sdk_port =
      cli::read_number("--sdk-port", first_sdk_port.empty() ? usual_sdk_port : first_sdk_port, 0, UINT16_MAX);
  for (const auto* number : {&count, &port, &sdk_port}) {
    if (!*number) return usage(number->error().message);
  }
  DevCommand options = *this;
  if (app.empty()) options.app = flags.target.app.empty() ? "dev" : flags.target.app;
  return LocalFleet(options, *count, *port, *sdk_port).run();
}

}  // namespace

void add_dev(CommandGroup& commands) {
  commands.add<DevCommand>("dev", "Run a local fleet: dev [-- GAME [ARG...]], where {port} is each server's");
}

}  // namespace fleet::ctl
