#include "tools.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <sys/wait.h>
#include <unistd.h>
#include <algorithm>
#include <csignal>
#include <ctime>
#include <iomanip>
#include <iostream>
#include <list>
#include <sstream>
#include <thread>

#include "io/process.h"
#include "process/spawn.h"

namespace fleet::bench {

namespace {

sockaddr_in loopback(const std::string& port) {
  return {.sin_family = AF_INET,
          .sin_port = htons(static_cast<uint16_t>(parse_integer(port).value_or(0))),
          .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

double number_after(const std::string& text, std::string_view key) {
  const size_t at = text.find(key);
  return at == std::string_view::npos ? 0 : std::strtod(&text[at + key.size()], nullptr);
}

std::string figure(double value) {
  std::ostringstream text;
  text << std::fixed << std::setprecision(value >= 100 ? 0 : value >= 10 ? 1 : 2) << value;
  return text.str();
}

}  // namespace

void give_up(const std::string& why) {
  std::cerr << "fleet-bench: " << why << '\n';
  std::filesystem::remove_all(scratch());
  std::_Exit(1);  // Our children die with us.
}

double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

double milliseconds_of(const std::function<void()>& work) {
  const auto start = Clock::now();
  work();
  return milliseconds_since(start);
}

double quantile(std::vector<double> samples, double share) {
  std::ranges::sort(samples);
  return samples.at(static_cast<size_t>(share * static_cast<double>(samples.size())));
}

std::pair<double, double> median_round(size_t rounds, const std::function<double()>& subject,
                                       const std::function<double()>& baseline) {
  std::vector<std::pair<double, double>> pairs(rounds);
  for (auto& pair : pairs) pair = {subject(), baseline()};
  std::ranges::sort(pairs, {}, [](const auto& pair) { return pair.first / pair.second; });
  return pairs[rounds / 2];
}

std::string program(const std::string& name) {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path() / name;
}

// Below the range that the kernel gives to outgoing connections, of which we make thousands.
std::string free_port() {
  for (;;) {
    const std::string port = cat(10'000 + (io::random_seed() % 20'000));
    const sockaddr_in address = loopback(port);
    const io::Fd probe(socket(AF_INET, SOCK_STREAM, 0));
    if (bind(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) return port;
  }
}

io::Fd try_to_connect(const std::string& port) {
  const sockaddr_in address = loopback(port);
  io::Fd socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  if (connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) return {};
  return socket;
}

Words joined(Words command, const Words& flags) {
  command.insert(command.end(), flags.begin(), flags.end());
  return command;
}

io::Fd connect_to(const std::string& port) {
  for (const auto start = Clock::now(); milliseconds_since(start) < 30'000; std::this_thread::sleep_for(50us)) {
    if (io::Fd socket = try_to_connect(port)) return socket;
  }
  give_up("nothing listens on port " + port);
}

// The linker leaves its output cached in large blocks, which a recent kernel maps, and counts as resident, whole.
void drop_from_page_cache(const std::string& path) {
  if (path.empty()) return;
  const io::Fd file(open(path.c_str(), O_RDONLY));
  if (fdatasync(file.get()) != 0 || posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED) != 0) {
    give_up("cannot drop " + path + " from the page cache");
  }
}

const std::filesystem::path& scratch() {
  static const struct Folder {
    std::filesystem::path path = std::filesystem::temp_directory_path() / cat("fleet-bench-", io::random_seed() >> 1);
    Folder() { std::filesystem::create_directory(path); }
    ~Folder() { std::filesystem::remove_all(path); }
  } folder;
  return folder.path;
}

void report(const Row& row) {
  using enum Target::Kind;
  const auto [kind, bound] = row.target;
  const double ratio = row.value / row.baseline;
  const bool by_ratio = kind == ratio_at_most || kind == ratio_at_least;
  const bool is_ceiling = kind == at_most || kind == ratio_at_most || kind == at_most_more;
  const double judged = by_ratio ? ratio : row.value - (kind == at_most_more ? row.baseline : 0);
  const std::string verdict =
      kind == none ? ""
                   : cat(by_ratio ? "ratio " : "", is_ceiling ? "≤ " : "≥ ", bound, kind == at_most_more ? " more" : "",
                         (is_ceiling ? judged <= bound : judged >= bound) ? ": met" : ": MISSED");
  std::cout << cat("| ", row.what, " | ", figure(row.value), " ", row.unit, " | ", figure(row.baseline), " (",
                   row.baseline_is, ") | ", row.baseline > 0 ? figure(ratio) : "", " | ", verdict, " |",
                   row.peer ? cat(" ", figure(*row.peer), " |") : "", "\n")
            << std::flush;
}

Child::Child(const Words& command) {
  auto output = io::make_pipe();
  const io::Fd null(open("/dev/null", O_RDWR));
  const auto pid = process::spawn(
      {.arguments = command,
       .environment = {cat("FLEET_TOKEN=", kToken), "FLEET_PLAYER_SECRET=the player secret of the benchmark",
                       "FLEET_REDIS_MAY_LOSE_DATA=1", "PATH=/usr/bin:/bin"}},
      {null.get(), output->write.get(), null.get()});
  if (!pid) give_up(pid.error().message);
  pid_ = *pid;
  output_ = std::move(output->read);
}

Child::~Child() {
  kill(-pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

double Child::rss_kib() const { return number_after(*io::read_file(cat("/proc/", pid_, "/smaps_rollup")), "\nRss:"); }

double Child::peak_rss_kib() const { return number_after(*io::read_file(cat("/proc/", pid_, "/status")), "\nVmHWM:"); }

void Child::signal(int number) const { kill(pid_, number); }

double Child::cpu_seconds() const {
  clockid_t clock{};
  timespec used{};
  if (clock_getcpuclockid(pid_, &clock) != 0 || clock_gettime(clock, &used) != 0) give_up("a program has gone");
  return static_cast<double>(used.tv_sec) + (static_cast<double>(used.tv_nsec) / 1e9);
}

double Child::wake_ups() const {
  double sum = 0;
  for (const auto& task : std::filesystem::directory_iterator(cat("/proc/", pid_, "/task"))) {
    if (const auto status = io::read_file(task.path() / "status")) {
      sum += number_after(*status, "\nvoluntary_ctxt_switches:");
    }
  }
  return sum;
}

void Lines::fill() {
  std::array<char, 16384> buffer;
  const ssize_t count = read(fd_, buffer.data(), buffer.size());
  if (count <= 0) give_up("a program hung up on us");
  unread_.append(buffer.data(), count);
}

std::string Lines::until(std::string_view end) {
  while (unread_.find(end) == std::string::npos) fill();
  return take(unread_.find(end) + end.size());
}

std::string Lines::take(size_t count) {
  while (unread_.size() < count) fill();
  std::string taken = unread_.substr(0, count);
  unread_.erase(0, count);
  return taken;
}

Http::Http(const std::string& port) : socket_(connect_to(port)), in_(socket_.get()) {}

std::string Http::request(std::string_view method, std::string_view path, std::string_view body, std::string_view token,
                          std::string_view more_headers) {
  return cat(method, " ", path, " HTTP/1.1\r\nHost: localhost\r\n", more_headers,
             token.empty() ? "" : cat("Authorization: Bearer ", token, "\r\n"),
             "Content-Type: application/json\r\nContent-Length: ", body.size(), "\r\n\r\n", body);
}

void Http::send(const std::string& bytes) const {
  if (!io::write_all(socket_.get(), bytes)) give_up("a program hung up on us");
}

std::pair<int, std::string> Http::receive_any() {
  const std::string head = in_.until("\r\n\r\n");
  return {static_cast<int>(number_after(head, "HTTP/1.1 ")),
          in_.take(static_cast<size_t>(number_after(head, "Content-Length:")))};
}

std::string Http::receive() {
  auto [status, body] = receive_any();
  if (status != 200) give_up(cat(status, " ", body));
  return body;
}

std::function<Json(const std::string&)> Http::source() {
  return [this](const std::string& bytes) {
    send(bytes);
    return *Json::parse(receive_any().second);
  };
}

void await_health(const std::function<Json(const std::string&)>& ask) {
  for (const auto start = Clock::now(); ask(Http::request("GET", "/health"))["status"] != "ok";) {
    if (Clock::now() > start + 120s) give_up("Discovery does not become healthy");
    std::this_thread::sleep_for(20ms);
  }
}

void Http::watch() {
  call(request("GET", "/watch/gameserver"));
  await_line("result");
}

void Http::await_line(std::string_view holding) {
  while (in_.until("}\n").find(holding) == std::string::npos) continue;
}

double idle_mib(const Child& child, const std::string& port, bool can_watch) {
  Http watcher(port);
  can_watch ? watcher.watch() : void(watcher.call(Http::request("GET", "/gameserver")));
  Http(port).call(Http::request("POST", "/health", "{}"));
  std::this_thread::sleep_for(500ms);
  return child.rss_kib() / 1024;
}

double rate_of(const std::string& port, size_t connections, Millis duration,
               const std::function<std::string()>& next_request) {
  std::list<Http> all;
  while (all.size() < connections) all.emplace_back(port).call(next_request());
  const auto start = Clock::now();
  double answers = 0;
  for (const Http& one : all) one.send(next_request());
  for (bool goes_on = true; goes_on;) {
    goes_on = Clock::now() < start + duration;
    for (Http& one : all) {
      one.receive();
      ++answers;
      if (goes_on) one.send(next_request());
    }
  }
  return answers / milliseconds_since(start) * 1000;
}

Redis::Redis(const Words& tls_flags)
    : url(cat(tls_flags.empty() ? "redis" : "rediss", "://127.0.0.1:", port)),
      server(
          joined({"redis-server", "--bind", "127.0.0.1", "--save", "", "--logfile", "/dev/null", "--dir", scratch()},
                 tls_flags.empty() ? Words{"--port", port} : joined({"--port", "0", "--tls-port", port}, tls_flags))) {}

Words discovery_command(const std::string& port, const std::string& store) {
  return {program("fleet-discovery"), "--listen", "127.0.0.1:" + port, "--store",
          store.empty() ? (scratch() / (port + ".db")).string() : store};
}

Words member_command(const std::string& discovery_port, const std::string& sdk_port) {
  return {program("fleet-agent"),
          "--discovery",
          "http://127.0.0.1:" + discovery_port,
          "--sdk-port",
          sdk_port,
          "--server-id",
          sdk_port,
          "--port",
          "7777"};
}

}  // namespace fleet::bench
