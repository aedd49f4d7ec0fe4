#pragma once

#include <list>

#include "base/work_queue.h"
#include "net/channel.h"
#include "service/instances/instances.h"
#include "service/players/heartbeats.h"

namespace fleet::players {

// Sends the probes of the apps that this instance leads, at a bounded rate.
class Probes {
 public:
  static constexpr Millis kBetweenProbes = 10ms;
  static constexpr size_t kAtOnce = 48;
  static constexpr Millis kPeriod = 300s;
  static constexpr Millis kPeriodAfterFailure = 30s;

  Probes(io::Loop& loop, service::Context& context, service::Instances& instances, Heartbeats& heartbeats);

  void review_all();  // After a change of the settings.
  size_t pending() const;

 private:
  struct Subject {
    std::string app;
    ServerId server;
    bool is_external = false;
    auto operator<=>(const Subject&) const = default;
  };

  struct Flight {
    explicit Flight(Scheduler& scheduler) : timer(scheduler) {}
    Subject subject;
    HostPort target;
    std::string challenge;  // Empty for TCP.
    std::optional<net::Channel> channel;
    int waits = 0;
    bool has_outcome = false;
    Timer timer;
  };
  using Flights = std::list<Flight>;

  const service::Server* find(const Subject& subject);
  void notice(const Subject& subject);
  void review(const std::vector<Subject>& subjects);
  void send_due(const std::vector<Subject>& subjects);
  Time due_at(const Subject& subject);
  void send(const Subject& subject, const HostPort& target);
  void wait(Flights::iterator flight);
  void land(Flights::iterator flight, const std::string& error);

  io::Loop& loop_;
  service::Context& context_;
  service::Instances& instances_;
  Heartbeats& heartbeats_;
  WorkQueue<Subject> reviews_{loop_, {50, 10ms}, std::bind_front(&Probes::review, this)};
  WorkQueue<Subject> sends_{loop_, {1, kBetweenProbes}, std::bind_front(&Probes::send_due, this)};
  Flights flights_;
};

}  // namespace fleet::players
