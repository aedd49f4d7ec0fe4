// A game server that plays one match for each start: Ready(), an allocation, players over UDP, then Shutdown().

#include <netinet/in.h>
#include <sys/socket.h>

#include <iostream>
#include <mutex>
#include <thread>

#include "base/text.h"
#include "match.h"

namespace example {
namespace {

constexpr auto kUsage = R"(Usage: example-game [PORT]    default: the first port that the sidecar announces

Players send "JOIN id [reservation]" and "LEAVE" over UDP, and hear "WELCOME", "DENIED", "SAY text" and "END".
Its console, on stdin, knows "status", "say TEXT", "end" and "quit".
)";

template <typename... Parts>
void say(const Parts&... parts) {
  std::cout << fleet::printable(fleet::cat(parts...)) + "\n" << std::flush;
}

// The sidecar, the console and the players each call in from a thread of their own.
class Game {
 public:
  Game(const Sidecar& sidecar, int socket) : sidecar_(sidecar), socket_(socket) {}

  void game_server_changed(const Json& game_server) {
    const std::lock_guard lock(mutex_);
    const int64_t capacity =
        fleet::parse_integer(game_server["status"]["counters"]["players"]["capacity"].text()).value_or(0);
    const bool resized = std::exchange(capacity_, capacity) != capacity;
    const Json& annotations = game_server["object_meta"]["annotations"];
    const std::string& allocation = annotations["pingcore.io/allocation-id"].text();
    const bool starts = !allocation.empty() && !match_ && !over_;
    if (starts) {
      const auto context = Json::parse(annotations["pingcore.io/allocation-context"].text());
      match_.emplace(sidecar_, allocation, context ? *context : Json());
      say("match ", allocation, " begins");
    }
    if (match_ && (starts || resized)) match_->report(capacity_);
  }

  void command(const std::string& line) {
    const std::lock_guard lock(mutex_);
    if (line == "quit") std::_Exit(0);
    if (line == "end") return end_match();
    if (line == "status") {
      return say(match_ ? "playing" : "waiting", " with ", players_.size(), " of ", capacity_, " players");
    }
    if (!line.starts_with("say ")) return say("unknown command: ", line);
    say("server says: ", line.substr(4));
    for (const auto& [address, name] : players_) send(address, "SAY " + line.substr(4));
  }

  void message(const std::string& from, std::string_view text) {
    const std::lock_guard lock(mutex_);
    const auto words = fleet::split(fleet::trim(text), ' ');
    if (!match_) return;  // A player who is early tries again.
    if (words[0] == "JOIN" && words.size() > 1) {
      join(from, std::string(words[1]), std::string(words.size() > 2 ? words[2] : ""), *match_);
    }
    if (words[0] == "LEAVE") leave(from, *match_);
  }

 private:
  void send(const std::string& address, const std::string& text) const {
    sendto(socket_, text.data(), text.size(), 0, reinterpret_cast<const sockaddr*>(address.data()),
           static_cast<socklen_t>(address.size()));
  }

  void join(const std::string& from, const std::string& name, const std::string& reservation, Match& match) {
    if (players_.contains(from)) return send(from, "WELCOME");
    const std::string how = match.players() < capacity_ ? match.admit(name, reservation) : "";
    if (how.empty()) {
      say(name, " has no seat here");
      return send(from, "DENIED");
    }
    players_[from] = name;
    say(name, " joins by ", how);
    match.report(capacity_);
    send(from, "WELCOME");
  }

  void leave(const std::string& from, Match& match) {
    const auto player = players_.extract(from);
    if (!player) return;
    say(player.mapped(), " leaves");
    match.leave();
    players_.empty() ? end_match() : match.report(capacity_);
  }

  void end_match() {
    if (!match_) return say("no match is running");
    say("the match is over");
    for (const auto& [address, name] : std::exchange(players_, {})) send(address, "END");
    // Shutdown() first: a server whose session has ended is ready, and could be handed another match just before it
    // restarts. A game that resets itself between matches would only end the session.
    sidecar_.call("POST", "/shutdown");
    match_->end();
    match_.reset();
    over_ = true;
  }

  const Sidecar& sidecar_;
  const int socket_;
  std::mutex mutex_;
  std::optional<Match> match_;
  bool over_ = false;
  int64_t capacity_ = 0;
  std::map<std::string, std::string> players_;  // By socket address.
};

int run(const std::string& port_argument) {
  const Sidecar sidecar;
  const Json game_server = sidecar.call("GET", "/gameserver");
  const Json::Array& ports = game_server["status"]["ports"].items();
  const int64_t port =
      fleet::parse_integer(port_argument).value_or(ports.empty() ? 7777 : ports.front()["port"].integer());

  const int socket = ::socket(AF_INET, SOCK_DGRAM, 0);
  const sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(static_cast<uint16_t>(port))};
  if (bind(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    say("cannot listen on UDP port ", port);
    return 1;
  }
  say("listening on UDP port ", port);

  Game game(sidecar, socket);
  std::thread([&] {
    for (std::string line; std::getline(std::cin, line);) game.command(line);
  }).detach();
  if (sidecar) {
    std::thread([&] { sidecar.watch([&](const Json& changed) { game.game_server_changed(changed); }); }).detach();
    sidecar.call("PATCH", "/v1beta1/counters/players", {{"count", 0}});  // Now the agent knows that this game counts.
    sidecar.call("POST", "/ready");
  } else {
    say("no sidecar, so this is an open match");
    game.game_server_changed({{"object_meta", {{"annotations", {{"pingcore.io/allocation-id", "local"}}}}},
                              {"status", {{"counters", {{"players", {{"capacity", "16"}}}}}}}});
  }

  // Until SIGTERM, which is how the agent stops us.
  for (std::array<char, 512> datagram{};;) {
    sockaddr_in from{};
    socklen_t size = sizeof from;
    const ssize_t count =
        recvfrom(socket, datagram.data(), datagram.size(), 0, reinterpret_cast<sockaddr*>(&from), &size);
    if (count > 0) {
      game.message({reinterpret_cast<const char*>(&from), size}, {datagram.data(), static_cast<size_t>(count)});
    }
  }
}

}  // namespace
}  // namespace example

int main(int argc, char** argv) {
  std::cin.tie(nullptr);
  const std::string argument = argc > 1 ? argv[1] : "";
  if (argument.empty() || fleet::parse_integer(argument)) return example::run(argument);
  const bool asked = argument == "--help" || argument == "-h";
  (asked ? std::cout : std::cerr) << example::kUsage;
  return asked ? 0 : 2;
}
