#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/text.h"
#include "io/fd.h"

namespace fleet::bench {

using Clock = std::chrono::steady_clock;
using Words = std::vector<std::string>;

inline constexpr auto kToken = "bench-token";

[[noreturn]] void give_up(const std::string& why);
double milliseconds_since(Clock::time_point start);
double milliseconds_of(const std::function<void()>& work);
double quantile(std::vector<double> samples, double share);
inline double median(std::vector<double> samples) { return quantile(std::move(samples), 0.5); }
// The machine's speed changes from second to second, so the two are measured in turns, and a figure is only compared
// with the other of its own round. Answers the round with the median ratio.
std::pair<double, double> median_round(size_t rounds, const std::function<double()>& subject,
                                       const std::function<double()>& baseline);
std::string program(const std::string& name);  // Beside this one.
std::string free_port();
io::Fd try_to_connect(const std::string& port);
io::Fd connect_to(const std::string& port);  // Waits until it listens.
Words joined(Words command, const Words& flags);
void drop_from_page_cache(const std::string& path);
const std::filesystem::path& scratch();  // Removed at exit.

struct Target {
  enum class Kind : uint8_t { none, at_most, at_least, ratio_at_most, ratio_at_least, at_most_more } kind = Kind::none;
  double bound = 0;
};

struct Row {
  std::string what;
  std::string unit;
  double value;
  double baseline;
  std::string baseline_is;
  Target target;
  std::optional<double> peer;
};

void report(const Row& row);

// A program that runs for as long as this does.
class Child {
 public:
  explicit Child(const Words& command);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  int output() const { return output_.get(); }
  pid_t pid() const { return pid_; }
  void signal(int number) const;
  double rss_kib() const;
  double peak_rss_kib() const;
  double cpu_seconds() const;
  double wake_ups() const;  // Of all its threads, so far.

 private:
  pid_t pid_;
  io::Fd output_;
};

class Lines {
 public:
  explicit Lines(int fd) : fd_(fd) {}
  std::string until(std::string_view end);
  std::string take(size_t count);

 private:
  void fill();

  int fd_;
  std::string unread_;
};

// A plain HTTP connection that costs as little as possible, so that the server is what is measured.
class Http {
 public:
  explicit Http(const std::string& port);  // Waits until it listens.

  static std::string request(std::string_view method, std::string_view path, std::string_view body = "",
                             std::string_view token = kToken, std::string_view more_headers = "");
  int fd() const { return socket_.get(); }
  std::pair<int, std::string> receive_any();  // The status and the body.
  void send(const std::string& bytes) const;
  std::string receive();  // The body. Anything but a 200 ends the benchmark.
  std::string call(const std::string& bytes) {
    send(bytes);
    return receive();
  }
  std::function<Json(const std::string& request)> source();  // Whatever the status.
  void watch();
  void await_line(std::string_view holding);

 private:
  io::Fd socket_;
  Lines in_;
};

// Answers a second, with every connection kept busy from one thread.
double rate_of(const std::string& port, size_t connections, Millis duration,
               const std::function<std::string()>& next_request);

void await_health(const std::function<Json(const std::string& request)>& ask);
double idle_mib(const Child& child, const std::string& port, bool can_watch);

void measure_sidecar(const std::string& peer);
void measure_grpc(const std::string& peer);
void measure_other_hosts();
void measure_wrapping();
void measure_discovery();
void measure_history();
void measure_node();
void measure_builds();
void measure_allocations_in_a_push();
void measure_large_builds();  // It needs 45 GB of disk.
void measure_silent_machine();
void measure_buffers();
void measure_public();
void measure_readers();
void measure_tls();
void measure_churn();
void measure_turns();
void measure_queues();
void measure_waiting();
void measure_store();
void measure_cluster();
void measure_cores();
void play_agents(const Words& arguments);  // For measure_cluster(), in a process of their own.

struct Redis {
  explicit Redis(const Words& tls_flags = {});

  std::string port = free_port();
  std::string url;
  Child server;
};

// Discovery, with a new SQLite store unless it is given one, and an agent that is linked to it.
Words discovery_command(const std::string& port, const std::string& store = "");
Words member_command(const std::string& discovery_port, const std::string& sdk_port);

}  // namespace fleet::bench
