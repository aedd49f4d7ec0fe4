#include "ctl/dev.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>
#include <algorithm>
#include <csignal>
#include <filesystem>
#include <list>

#include "base/text.h"
#include "cli/command_line.h"
#include "ctl/dev_file.h"
#include "ctl/print.h"
#include "game/family.h"
#include "game/line_splitter.h"
#include "game/spawn.h"
#include "io/fd.h"
#include "io/process.h"

namespace fleet::ctl {

namespace {

constexpr int64_t kMaxServers = 200;
constexpr std::string_view kListening = "listening on ";

// Beside us if it is there, so that a build runs its own programs.
std::string sibling(const std::string& program) {
  std::error_code ignored;
  const auto path = std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path() / program;
  return std::filesystem::exists(path, ignored) ? path.native() : program;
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

struct Child {
  std::string name;
  pid_t pid = 0;
  io::Fd output;
  std::unique_ptr<io::FdWatch> watch;
  game::LineSplitter lines;
};

class Dev {
 public:
  Dev(const DevOptions& options, int64_t servers, int64_t first_port, int64_t first_sdk_port)
      : options_(options), servers_(servers), first_port_(first_port), first_sdk_port_(first_sdk_port) {
    target_.token = io::environment("FLEET_TOKEN").empty() ? io::random_secret() : io::environment("FLEET_TOKEN");
  }

  Result<> run() {
    loop_.on_signals({SIGINT, SIGTERM, SIGHUP}, [this](int) { stop(); });
    start("discovery",
          {sibling("fleet-discovery"), "--listen", options_.listen, "--store", ":memory:", "--log-format", "json"});
    if (outcome_) loop_.run();
    remove_dev_file(target_);
    return outcome_;
  }

 private:
  void start(const std::string& name, std::vector<std::string> arguments) {
    game::Command command{.arguments = std::move(arguments), .environment = game::own_environment()};
    // These would mean one thing to us and another to the programs that we start.
    std::erase_if(command.environment, [](const std::string& entry) {
      return entry.starts_with("FLEET_TOKEN") || entry.starts_with("FLEET_CONFIG=");
    });
    command.environment.push_back("FLEET_TOKEN=" + target_.token);
    auto input = io::make_pipe();
    auto output = io::make_pipe();
    const auto pid = !input    ? input.error()
                     : !output ? output.error()
                               : game::spawn(command, {input->read.get(), output->write.get(), output->write.get()});
    if (!pid) return fail(pid.error());

    const auto child = children_.insert(children_.end(), {name, *pid, std::move(output->read)});
    io::set_nonblocking(child->output.get());
    child->watch = std::make_unique<io::FdWatch>(loop_, child->output.get());
    pump(*child);
    family_.expect(*pid, [this, child](const session::ExitStatus& status) { exited(child, status); });
  }

  bool read_some(Child& child) {
    std::array<char, 16384> buffer{};
    const ssize_t count = read(child.output.get(), buffer.data(), buffer.size());
    if (count == 0) child.watch.reset();
    if (count > 0) {
      child.lines.feed({buffer.data(), static_cast<size_t>(count)},
                       [&](std::string_view line) { show(child.name, line); });
    }
    return count > 0;
  }

  void pump(Child& child) {
    if (!child.watch) return;
    child.watch->when_readable([this, &child] {
      read_some(child);
      pump(child);
    });
  }

  // Our own programs log in JSON, which tells their lines from the game's.
  void show(const std::string& name, std::string_view line) {
    const auto entry = line.starts_with(R"({"time":)") ? Json::parse(line) : Error();
    const bool ours = entry && (*entry)["program"].text().starts_with("fleet-");
    const std::string message = !ours ? std::string(line)
                                : (*entry)["level"] == "info"
                                    ? (*entry)["message"].text()
                                    : cat((*entry)["level"].text(), ": ", (*entry)["message"].text());
    std::string prefix = name == "discovery" ? name : name + (ours ? " agent" : " game");
    prefix.resize(std::max<size_t>(prefix.size(), 11), ' ');
    const std::string text = printable(message, Colours::keep);
    write(cat(prefix, " | ", text, text.find('\x1b') == std::string::npos ? "" : "\x1b[0m", "\n"));
    if (name == "discovery" && target_.url.empty() && message.starts_with(kListening)) {
      start_agents(message.substr(kListening.size()));
    }
  }

  // If our reader has left we stop in good order, rather than take the games down with us.
  void write(std::string_view text) {
    if (!io::write_all(STDOUT_FILENO, text) && !stopping_) stop();
  }

  void start_agents(std::string url) {
    target_.url = std::move(url);
    if (const Result<> written = write_dev_file(target_); !written) return fail(written.error());
    write(cat("\nThe fleet page: ", target_.url, "/#token=", percent_encode(target_.token),
              "\nIn another terminal, try: fleetctl servers, fleetctl allocate, fleetctl logs -f gs-1. Ctrl-C stops it "
              "all.\n\n"));
    for (int64_t i = 0; i < servers_ && !stopping_; ++i) {
      const std::string id = cat("gs-", i + 1);
      const std::string port = cat(first_port_ == 0 ? free_udp_port() : first_port_ + i);
      std::vector<std::string> arguments = {sibling("fleet-agent"),
                                            "--discovery",
                                            target_.url,
                                            "--server-id",
                                            id,
                                            "--port",
                                            port,
                                            "--sdk-port",
                                            cat(first_sdk_port_ == 0 ? 0 : first_sdk_port_ + i),
                                            "--log-format",
                                            "json"};
      if (i > 0) {
        arguments.insert(arguments.end(), {"--grpc-port", "0"});  // So that the usual one is the first server's.
      }
      if (!options_.config.empty()) arguments.insert(arguments.end(), {"--config", options_.config});
      arguments.insert(arguments.end(), {options_.game.empty() ? "--reset-on-shutdown" : "--expand-args", "--"});
      arguments.insert(arguments.end(), options_.game.begin(), options_.game.end());
      start(id, std::move(arguments));
    }
  }

  void exited(std::list<Child>::iterator child, const session::ExitStatus& status) {
    while (read_some(*child)) continue;
    const std::string name = child->name;
    children_.erase(child);
    if (!stopping_ && (status.code != 0 || name == "discovery")) {
      return fail({cat(name, " ended with status ", status.code, "; its last lines above say why",
                       target_.url.empty() ? ". If the port is taken, choose another with --listen." : "")});
    }
    if (children_.size() <= 1) stop();
  }

  void fail(const Error& error) {
    if (outcome_) outcome_ = error;
    stop();
  }

  // The agents first, so that they have a Discovery to take their leave of.
  void stop() {
    stopping_ = true;
    if (children_.empty()) return loop_.stop();
    for (const Child& child : children_) {
      if (child.name != "discovery" || children_.size() == 1) kill(child.pid, SIGTERM);
    }
  }

  const DevOptions& options_;
  int64_t servers_;
  int64_t first_port_;
  int64_t first_sdk_port_;
  Target target_;
  io::Loop loop_;
  game::Family family_{loop_};
  std::list<Child> children_;
  bool stopping_ = false;
  Result<> outcome_;
};

}  // namespace

Result<> run_dev(const DevOptions& options) {
  // A game in an editor is not told the port, and so needs the usual one.
  const std::string usual_sdk_port = options.game.empty() ? "9358" : "0";
  const auto servers = cli::read_number("--servers", options.servers, 1, kMaxServers);
  const auto port = cli::read_number("--port", options.first_port, 0, UINT16_MAX);
  const auto sdk_port = cli::read_number(
      "--sdk-port", options.first_sdk_port.empty() ? usual_sdk_port : options.first_sdk_port, 0, UINT16_MAX);
  for (const auto* number : {&servers, &port, &sdk_port}) {
    if (!*number) return Error{number->error().message, "usage"};
  }
  return Dev(options, *servers, *port, *sdk_port).run();
}

}  // namespace fleet::ctl
