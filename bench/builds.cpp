// What it costs to ship a build of which little has changed.
//
// The p99 during a push is that of the worst 1,000 allocations in a row, over a push of 1 GB into a store of 200,000
// blobs, the median of 3 rounds. On 2 cores the push, Discovery's file threads and its loop share both, and the loop
// waits for one in slices of about 3 ms. So a push to another Discovery delays it as much, and file threads at
// SCHED_IDLE do not meet the target.

#include <fcntl.h>
#include <unistd.h>
#include <fstream>

#include "net/sha256.h"
#include "operator.h"
#include "swarm.h"

namespace fleet::bench {

namespace {

namespace fs = std::filesystem;

constexpr double kMegabyte = 1e6;
constexpr int64_t kGigabyte = 1'000'000'000;

std::string shell(const std::string& script, const Words& arguments) {
  const Child child(joined({"sh", "-c", script + " && echo FINISHED"}, arguments));
  const std::string output = Lines(child.output()).until("FINISHED");
  return output.substr(0, output.rfind("FINISHED"));
}

// For each gigabyte, 950 MB in one archive and 5,000 files of 10 KB. They are noise, as a game's packed assets are.
class StudioBuild {
 public:
  StudioBuild(const std::string& name, int64_t gigabytes) : path_(scratch() / name), gigabytes_(gigabytes) {
    fs::create_directories(path_ / "assets");
    fs::copy(program("example-game"), path_);
    std::ofstream archive(path_ / "game.pak");
    for (int64_t stretch = 0; stretch < 100 * gigabytes; ++stretch) archive << noise(kStretchBytes);
    for (int64_t file = 0; file < kSmallFiles * gigabytes; ++file) write_small_file(file);
  }
  StudioBuild(const StudioBuild&) = delete;
  ~StudioBuild() { fs::remove_all(path_); }

  std::string path() const { return path_; }
  double bytes() const { return static_cast<double>(gigabytes_ * kGigabyte); }

  // 1% of it: 95 KB at a random place in each hundredth of a gigabyte, inserted or overwritten by turns, and one small
  // file in a hundred.
  void change() {
    constexpr size_t kEditBytes = kStretchBytes / 100;
    std::ifstream before(path_ / "game.pak");
    fs::remove(path_ / "game.pak");
    std::ofstream after(path_ / "game.pak");
    std::string stretch(kStretchBytes, '\0');
    for (bool inserts = true; before.read(stretch.data(), std::ssize(stretch)); inserts = !inserts) {
      const auto at = static_cast<size_t>(random_.between(0, kStretchBytes - kEditBytes));
      after << std::string(stretch).replace(at, inserts ? 0 : kEditBytes, noise(kEditBytes));
    }
    after.write(stretch.data(), before.gcount());
    for (int64_t file = random_.between(0, 99); file < kSmallFiles * gigabytes_; file += 100) write_small_file(file);
    after.close();
    sync();
  }

 private:
  static constexpr size_t kStretchBytes = 9'500'000;
  static constexpr int64_t kSmallFiles = 5000;

  std::string noise(size_t size) {
    std::vector<uint64_t> words(size / sizeof(uint64_t));
    std::ranges::generate(words, [this] { return random_.next(); });
    return {reinterpret_cast<const char*>(words.data()), size};
  }
  void write_small_file(int64_t number) { std::ofstream(path_ / "assets" / cat(number)) << noise(10'000); }

  const fs::path path_;
  const int64_t gigabytes_;
  Random random_{std::hash<std::string>()(path_.filename())};
};

// Both ways, with every header.
double loopback_bytes_of(const Task& work) {
  const auto count = [] { return std::stod(std::string(text_between(*io::read_file("/proc/net/dev"), "lo:", "\n"))); };
  const double before = count();
  work();
  return count() - before;
}

// The most that a program or its child has had, sampled for as long as this lasts.
class PeakMemory {
 public:
  explicit PeakMemory(pid_t pid) : watching_([this, pid](const std::stop_token& stop) { watch(pid, stop); }) {}
  double megabytes() const { return peak_kib_ * 1024 / kMegabyte; }

 private:
  static double peak_kib_of(std::string_view pid) {
    const auto status = io::read_file(cat("/proc/", pid, "/status"));
    return status ? std::strtod(std::string(text_between(*status, "VmHWM:", "\n")).c_str(), nullptr) : 0;
  }

  void watch(pid_t pid, const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(10ms)) {
      const auto children = io::read_file(cat("/proc/", pid, "/task/", pid, "/children"));
      double largest_child = 0;
      for (const std::string_view child : split(children ? std::string_view(*children) : "", ' ')) {
        if (!child.empty()) largest_child = std::max(largest_child, peak_kib_of(child));
      }
      peak_kib_ = std::max(peak_kib_.load(), peak_kib_of(cat(pid)) + largest_child);
    }
  }

  std::atomic<double> peak_kib_ = 0;
  std::jthread watching_;
};

// A Discovery and a node.
class Site {
 public:
  Site() {
    fleet().await("/v1/apps/dev/nodes", [](const Json& answer) { return !answer["nodes"].items().empty(); });
  }
  Site(const Site&) = delete;
  ~Site() {
    fleet().call("DELETE", kDeploymentPath);
    fleet().await("/v1/apps/dev/deployments", [](const Json& answer) { return answer["deployments"].items().empty(); });
    fs::remove_all(scratch() / (port + ".db.files"));
  }

  Operator fleet() const { return Operator(port); }  // A kept connection would not outlast a large push.
  Words fleetctl(const Words& words) const { return joined({program("fleetctl"), "--discovery", url}, words); }

  // From the command to a ready server.
  void release(const Json& build) {
    const std::string version = cat(++releases_);
    const Json file{{"name", "bench"},
                    {"version", version},
                    {"build", build},
                    {"command", Json::array().push("./example-game")},
                    {"config", {{"integration", {{"requireReady", true}}}}},
                    {"scale", {{"ready", 1}, {"max", 64}}},
                    {"rollout", {{"trialSeconds", 0}}}};
    std::ofstream(state_dir + ".json") << file.dump();
    shell(R"("$0" "$@")", fleetctl({"deploy", state_dir + ".json"}));
    const auto is_up = [&](const Json& one) { return one["version"] == version && one["ready"].integer() > 0; };
    // Seldom, since this is counted among the bytes on loopback.
    for (Operator studio = fleet();
         !std::ranges::any_of(studio.call("GET", kDeploymentPath)["servers"].items(), is_up);) {
      std::this_thread::sleep_for(100ms);
    }
  }

  void settle() {
    fleet().await(kDeploymentPath, [](const Json& deployment) { return deployment["state"] == "complete"; });
    sync();
  }

  const std::string port = free_port();
  const std::string url = "http://127.0.0.1:" + port;
  const std::string state_dir = scratch() / ("node-" + port);
  const Child discovery{discovery_command(port)};
  const Child node{{program("fleet-node"), "--discovery", url, "--state-dir", state_dir, "--ports", "30000-30999"}};

 private:
  int releases_ = 0;
};

void measure_shared_disk(Site& site, const StudioBuild& build) {
  site.fleet().keep(64);
  site.fleet().await_ready(64);
  const double taken = std::stod(shell(R"(du -sB1 "$0")", {site.state_dir}));
  report({"A root node's disk with 64 servers of it",
          "GB",
          taken / kGigabyte,
          build.bytes() / kGigabyte,
          "the build",
          {Target::Kind::at_most, 1.2}});
  site.fleet().keep(0);
}

void measure_bytes(Site& site, StudioBuild& build) {
  const std::string mirror = scratch() / "mirror";
  shell(R"(cp -a "$0" "$1")", {build.path(), mirror});
  build.change();
  const std::string stats =
      shell(R"(rsync -a --no-whole-file --stats --no-human-readable "$0/" "$1")", {build.path(), mirror});
  const double by_rsync = std::stod(std::string(text_between(stats, "Total bytes sent:", "\n")));
  fs::remove_all(mirror);

  std::string id;
  const double up = loopback_bytes_of([&] { id = trim(shell(R"("$0" "$@")", site.fleetctl({"push", build.path()}))); });
  const double down = loopback_bytes_of([&] { site.release({{"id", id}}); });
  for (const auto& [way, bytes] : {std::pair{"up", up}, {"down to a node", down}}) {
    report({cat("With 1% of 1 GB changed, what travels ", way),
            "MB",
            bytes / kMegabyte,
            build.bytes() / kMegabyte,
            "the build",
            {Target::Kind::ratio_at_most, 0.03}});
    report({"The same",
            "MB",
            bytes / kMegabyte,
            by_rsync / kMegabyte,
            "what rsync sends",
            {Target::Kind::ratio_at_most, 2}});
  }
}

// The archive is at a file:// URL, so it is spared an upload and a real download.
void measure_release(Site& site, StudioBuild& build) {
  const auto seconds_to = [&](const Task& release) {
    build.change();
    site.settle();
    return milliseconds_of(release) / 1000;
  };
  const auto as_folder = [&] { site.release({{"folder", build.path()}}); };
  const auto as_archive = [&](const std::string& name) {
    const std::string archive = scratch() / name;
    shell(R"(tar -caf "$0" -C "$1" .)", {archive, build.path()});
    site.release({{"url", "file://" + archive}, {"sha256", *net::sha256_of_file(archive)}});
    fs::remove(archive);
  };
  const double pushed = median({seconds_to(as_folder), seconds_to(as_folder), seconds_to(as_folder)});
  report({"Its release, from the command to a ready server",
          "s",
          pushed,
          seconds_to([&] { as_archive("build.tar.gz"); }),
          "tar, gzip and a URL",
          {Target::Kind::ratio_at_most, 0.2}});
  report({"The same", "s", pushed, seconds_to([&] { as_archive("build.tar.zst"); }), "with zstd for gzip"});
}

// A first release, and one with 1% changed.
std::array<double, 3> peak_megabytes_for(int64_t gigabytes) {
  StudioBuild build("large", gigabytes);
  double pushing = 0;
  Site site;
  const PeakMemory node(site.node.pid());
  for (const bool is_first : {true, false}) {
    if (!is_first) build.change();
    const Child push(site.fleetctl({"push", build.path()}));
    const PeakMemory watch(push.pid());
    const std::string id(trim(Lines(push.output()).until("\n")));
    pushing = std::max(pushing, watch.megabytes());
    site.release({{"id", id}});
    site.settle();
  }
  return {pushing, site.discovery.peak_rss_kib() * 1024 / kMegabyte, node.megabytes()};
}

// As many blobs as fill the default quota. They are empty, and of a generation that no sweep reaches.
void crowd_files(const std::string& port) {
  connect_to(port);
  const fs::path small = scratch() / "small";
  fs::create_directory(small);
  std::ofstream(small / "file") << "first";
  shell(R"("$0" --discovery "$1" push "$2")", {program("fleetctl"), "http://127.0.0.1:" + port, small});
  const fs::path space = *fs::directory_iterator(scratch() / (port + ".db.files") / "v1/dev");
  for (int blob = 0; blob < 200'000; ++blob) std::ofstream(space / cat("99999999999-", net::sha256_hex(cat(blob))));
}

}  // namespace

void measure_builds() {
  StudioBuild build("dist", 1);
  Site site;
  site.release({{"folder", build.path()}});
  measure_shared_disk(site, build);
  measure_bytes(site, build);
  measure_release(site, build);
}

// The worst of the p99s that a push lasts for, beside the worst of as many in quiet. The pusher stands for another
// machine, and so runs only when nothing else would. A push to a second Discovery shows what this machine adds.
void measure_allocations_in_a_push() {
  Fleet fleet(1000);
  const std::string other_port = free_port();
  const Child other(discovery_command(other_port));
  for (const std::string& port : {fleet.port(), other_port}) crowd_files(port);
  int windows = 0;
  const auto in_a_push_to = [&](const std::string& port) {
    Operator studio(port);
    const auto count_builds = [&] { return studio.call("GET", "/v1/files/builds")["builds"].items().size(); };
    const size_t before = count_builds();
    const StudioBuild build(cat("pushed-", before), 1);
    sync();
    const Child push(
        {"chrt", "--idle", "0", program("fleetctl"), "--discovery", "http://127.0.0.1:" + port, "push", build.path()});
    double worst = 0;
    for (windows = 0; count_builds() == before; ++windows) worst = std::max(worst, fleet.allocations_p99());
    return worst;
  };
  const auto in_quiet = [&] {
    sync();
    std::this_thread::sleep_for(3s);  // For the sweep that follows a push.
    double worst = 0;
    for (int window = 0; window < windows; ++window) worst = std::max(worst, fleet.allocations_p99());
    return worst;
  };
  const auto [pushing, quiet] = median_round(3, [&] { return in_a_push_to(fleet.port()); }, in_quiet);
  report({"An allocation's p99 during a push", "ms", pushing, quiet, "in quiet", {Target::Kind::ratio_at_most, 3}});
  const auto [beside, quiet_again] = median_round(3, [&] { return in_a_push_to(other_port); }, in_quiet);
  report({"The same while the push goes to another Discovery", "ms", beside, quiet_again, "in quiet"});
  fleet.check_promises();
  for (const std::string& port : {fleet.port(), other_port}) fs::remove_all(scratch() / (port + ".db.files"));
}

void measure_large_builds() {
  const auto small = peak_megabytes_for(1);
  const auto large = peak_megabytes_for(10);
  constexpr std::array kPrograms = {"fleetctl", "Discovery", "the node and its fetch"};
  for (size_t one = 0; one < kPrograms.size(); ++one) {
    report({cat("Peak memory for a build of 10 GB, ", kPrograms[one]),
            "MB",
            large[one],
            small[one],
            "for 1 GB",
            {Target::Kind::at_most, 100}});
  }
}

}  // namespace fleet::bench
