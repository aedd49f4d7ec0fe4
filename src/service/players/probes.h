#pragma once

#include <list>

#include "base/token_bucket.h"
#include "net/channel.h"
#include "service/instances/instances.h"
#include "service/players/heartbeats.h"

namespace fleet::players {

// Sends the probes of the apps that this instance leads, at a bounded rate.
class Probes {
 public:
  static constexpr double kPerSecond = 100;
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
    Timer timer;
  };
  using Flights = std::list<Flight>;

  const service::Server* find(const Subject& subject);
  void notice(const Subject& subject);
  void review_at(const Subject& subject, Time time);
  void review_due();
  void send(const Subject& subject, const HostPort& target);
  void wait(Flights::iterator flight);
  void land(Flights::iterator flight, const std::string& error);

  io::Loop& loop_;
  service::Context& context_;
  service::Instances& instances_;
  Heartbeats& heartbeats_;
  std::map<Subject, Time> reviews_;
  std::set<std::pair<Time, Subject>> by_time_;
  Flights flights_;
  TokenBucket budget_{kPerSecond, 10};
  Timer timer_;
};

}  // namespace fleet::players
