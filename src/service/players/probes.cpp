#include "service/players/probes.h"

#include <algorithm>

#include "io/process.h"
#include "net/sha256.h"

namespace fleet::players {

Probes::Probes(io::Loop& loop, service::Context& context, service::Instances& instances, Heartbeats& heartbeats)
    : loop_(loop), context_(context), instances_(instances), heartbeats_(heartbeats), timer_(loop) {
  for (const bool is_external : {false, true}) {
    (is_external ? context.externals : context.fleets)
        .on_change([this, is_external](const std::string& app, const ServerId& id) {
          if (heartbeats_.settings_of(app).probe != Probe::none) notice({app, id, is_external});
        });
  }
  instances.on_change([this] { review_all(); });
}

const service::Server* Probes::find(const Subject& subject) {
  return (subject.is_external ? context_.externals : context_.fleets)[subject.app].find(subject.server);
}

size_t Probes::pending() const {
  constexpr size_t kMostCounted = 1000;  // Anyone may ask, as often as they like.
  size_t count = flights_.size();
  for (auto next = by_time_.begin(); count < kMostCounted && next != by_time_.end() && next->first <= context_.now();
       ++next) {
    ++count;
  }
  return count;
}

void Probes::review_all() {
  for (const bool is_external : {false, true}) {
    for (const auto& [app, index] : (is_external ? context_.externals : context_.fleets).all()) {
      if (heartbeats_.settings_of(app).probe == Probe::none) continue;
      for (const auto& [id, server] : index.servers()) review_at({app, id, is_external}, context_.now());
    }
  }
}

// An agent's changes are too many to look into each. A heartbeat may have a new address, and is unlisted until that is
// probed.
void Probes::notice(const Subject& subject) {
  const service::Server* server = find(subject);
  if (server == nullptr) return review_at(subject, kNever);
  if (!reviews_.contains(subject) || (subject.is_external && !server->in_rotation())) {
    review_at(subject, context_.now());
  }
}

void Probes::review_at(const Subject& subject, Time time) {
  if (const auto known = reviews_.find(subject); known != reviews_.end()) {
    if (time != kNever && known->second <= time) return;  // It keeps its place in the line.
    by_time_.erase({known->second, subject});
    reviews_.erase(known);
  }
  if (time == kNever) return;
  by_time_.emplace(reviews_[subject] = time, subject);
  if (time < timer_.due()) timer_.at(time, [this] { review_due(); });
}

void Probes::review_due() {
  constexpr int kReviewedAtOnce = 50;
  const Time now = context_.now();
  for (int count = 0; count < kReviewedAtOnce && !by_time_.empty() && by_time_.begin()->first <= now; ++count) {
    const Subject subject = by_time_.begin()->second;
    const service::Server* server = find(subject);
    const ProbeResult result = server != nullptr ? heartbeats_.probe_result_of(subject.app, *server) : ProbeResult();
    const auto target = result.state.empty() ? Error() : heartbeats_.probe_target(subject.app, *server);
    const Time due = result.at + (result.error.empty() ? kPeriod : kPeriodAfterFailure);
    const bool sends = target && due <= now && instances_.leads(subject.app) &&
                       std::ranges::count(flights_, subject, &Flight::subject) == 0;
    if (sends && (flights_.size() >= kAtOnce || budget_.take(now) > 0ms)) break;
    review_at(subject, kNever);
    if (!result.state.empty()) review_at(subject, due > now ? due : now + 10s);
    if (sends) send(subject, *target);
  }
  timer_.at(by_time_.empty() ? kNever : std::max(by_time_.begin()->first, now + 10ms), [this] { review_due(); });
}

void Probes::send(const Subject& subject, const HostPort& target) {
  constexpr size_t kRandomBytes = 16;
  const bool is_udp = heartbeats_.settings_of(subject.app).probe == Probe::udp_echo;
  const auto flight = flights_.emplace(flights_.end(), loop_);
  flight->subject = subject;
  flight->target = target;
  if (is_udp) flight->challenge = "DSCV1" + net::sha256(io::random_secret()).substr(0, kRandomBytes);
  const auto end = [this, flight](const std::string& error) {
    flight->timer.after(0ms, [this, flight, error] { land(flight, error); });
  };
  flight->channel.emplace(
      loop_, is_udp ? net::Channel::Kind::udp : net::Channel::Kind::tcp, target,
      net::Channel::Events{.opened = [this, flight, is_udp, end] { is_udp ? wait(flight) : end(""); },
                           .received =
                               [flight, end](std::string_view bytes) {
                                 if (bytes == flight->challenge) end("");
                               },
                           .failed = end});
  flight->timer.after(3s, [this, flight] { land(flight, "it did not answer in 3 s"); });
}

// A datagram may be lost, so it is sent three times.
void Probes::wait(Flights::iterator flight) {
  if (++flight->waits > 3) return land(flight, "it did not echo the probe in 3 s");
  flight->channel->send(flight->challenge);
  flight->timer.after(1s, [this, flight] { wait(flight); });
}

void Probes::land(Flights::iterator flight, const std::string& error) {
  if (const service::Server* server = find(flight->subject)) {
    context_.store.commit(heartbeats_.save_probe_result(flight->subject.app, *server, flight->target, error), nullptr);
  }
  flights_.erase(flight);
}

}  // namespace fleet::players
