// What the agent costs the game that it wraps.
//
// Output is 320 MB of 80-byte lines, the median of 7. A reinstall runs from Shutdown() to the new game's start, the
// median of 5, with a warm page cache.

#include <unistd.h>
#include <algorithm>
#include <csignal>
#include <fstream>
#include "tools.h"

namespace fleet::bench {

namespace {

namespace fs = std::filesystem;
using enum Target::Kind;

// The game prints "NANOSECONDS PID" as it starts and as it ends.
double restart_gap(const Child& parent, const std::function<void(pid_t)>& end_game) {
  Lines lines(parent.output());
  const auto next = [&] {
    const double nanoseconds = std::stod(lines.until(" "));
    return std::pair{nanoseconds / 1e6, std::stoi(lines.until("\n"))};
  };
  std::vector<double> gaps(200);
  auto started = next();
  for (double& gap : gaps) {
    end_game(started.second);
    const double ended_at = next().first;
    started = next();
    gap = started.first - ended_at;
  }
  return median(gaps);
}

double megabytes_a_second(const Words& command, size_t bytes) {
  const Child child(command);
  std::vector<char> buffer(1 << 20);
  size_t received = static_cast<size_t>(read(child.output(), buffer.data(), 1));
  const auto start = Clock::now();
  while (received < bytes) {
    const ssize_t count = read(child.output(), buffer.data(), buffer.size());
    if (count <= 0) give_up("output was lost");
    received += static_cast<size_t>(count);
  }
  return static_cast<double>(bytes) / 1000 / milliseconds_since(start);
}

void measure_output(Words member) {
  constexpr size_t kLines = 4'000'000;
  const std::string line = std::string(79, 'x') + "\n";
  const fs::path path = scratch() / "output";
  {
    std::ofstream file(path);
    for (size_t count = 0; count < kLines; ++count) file << line;
  }
  member.insert(member.end(), {"--", "cat", path});
  std::array<std::vector<double>, 2> rates;
  for (int round = 0; round < 7; ++round) {
    member[4] = member[6] = free_port();
    rates[0].push_back(megabytes_a_second(member, kLines * line.size()));
    rates[1].push_back(megabytes_a_second({"sh", "-c", cat("cat ", path.native(), " | cat")}, kLines * line.size()));
  }
  report({"Game output through a linked agent",
          "MB/s",
          median(rates[0]),
          median(rates[1]),
          "through cat",
          {ratio_at_least, 0.5}});
  fs::remove(path);
}

void measure_reinstall(Words member, const std::string& port) {
  constexpr int kFiles = 10'000;
  const fs::path image = scratch() / "image";
  const fs::path root = scratch() / "root";
  const auto name = [](int number) { return fs::path(cat(number % 100)) / cat(number); };
  for (int number = 0; number < kFiles; ++number) {
    fs::create_directories(image / name(number).parent_path());
    std::ofstream(image / name(number)) << std::string(100'000, static_cast<char>(number));
  }
  std::ofstream(scratch() / "reinstall.json") << Json{
      {"game", {{"root", root.native()}, {"imageDir", image.native()}}},
      {"recycle", {{"policy", "reinstall"}}}}.dump();
  member.insert(member.end(), {"--config", scratch() / "reinstall.json", "--", program("bench-baseline"), "game"});
  const Child agent(member);
  Lines lines(agent.output());
  lines.until("\n");
  Http game(port);

  std::vector<double> reinstalls;
  std::vector<double> copies;
  std::vector<double> answers;
  for (int round = 0; round < 5; ++round) {
    for (int changed = 0; changed < 10; ++changed) std::fstream(root / name((changed * 997) + round)) << "changed";
    sync();
    game.call(Http::request("POST", "/allocate"));  // A game that has had no match would wait before its next start.
    reinstalls.push_back(milliseconds_of([&] {
      game.call(Http::request("POST", "/shutdown"));
      for (bool back = false; !back;) {
        answers.push_back(milliseconds_of(
            [&] { back = game.call(Http::request("GET", "/gameserver")).find("Shutdown") == std::string::npos; }));
        usleep(1000);
      }
    }));
    lines.until("\n");
    lines.until("\n");
  }
  const fs::path copy = scratch() / "copy";
  for (int round = 0; round < 4; ++round) {
    sync();
    const double took = milliseconds_of([&] {
      Lines(Child({"sh", "-c",
                   cat("rm -rf ", copy.native(), " && cp -a ", image.native(), " ", copy.native(), " && echo")})
                .output())
          .until("\n");
    });
    if (round > 0) copies.push_back(took);
  }
  report({"Reinstall of 1 GB in 10,000 files, 10 changed",
          "ms",
          median(reinstalls),
          median(copies),
          "rm and cp",
          {ratio_at_most, 0.05}});
  report({"Slowest SDK answer meanwhile", "ms", std::ranges::max(answers), median(answers), "the median"});
  for (const fs::path& folder : {image, copy}) fs::remove_all(folder);
}

}  // namespace

void measure_wrapping() {
  const std::string discovery_port = free_port();
  const std::string port = free_port();
  const std::string reinstall_port = free_port();
  const Child discovery(discovery_command(discovery_port));
  Http(discovery_port).call(Http::request("GET", "/health"));

  Words member = member_command(discovery_port, port);
  member.insert(member.end(), {"--", program("bench-baseline"), "game"});
  const double gap = restart_gap(Child(member), [&](pid_t) {
    Http game(port);
    for (const char* path : {"/allocate", "/shutdown"}) game.call(Http::request("POST", path));
  });
  const double shell_gap =
      restart_gap(Child({"sh", "-c", cat("while :; do ", program("bench-baseline"), " game; done")}),
                  [](pid_t game) { kill(game, SIGTERM); });
  report({"Old game gone to new game started", "ms", gap, shell_gap, "a shell loop", {at_most, 10}});

  measure_output(member_command(discovery_port, port));
  measure_reinstall(member_command(discovery_port, reinstall_port), reinstall_port);
}

}  // namespace fleet::bench
