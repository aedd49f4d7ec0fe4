#include "service/players/probes.h"

#include <algorithm>

#include "io/process.h"
#include "net/sha256.h"

namespace fleet::players {

Probes::Probes(io::Loop& loop, service::Context& context, service::Instances& instances, Heartbeats& heartbeats)
    : loop_(loop), context_(context), instances_(instances), heartbeats_(heartbeats) {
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
  return std::min(kMostCounted, flights_.size() + reviews_.count_due(kMostCounted) + sends_.count_due(kMostCounted));
}

void Probes::review_all() {
  for (const bool is_external : {false, true}) {
    for (const auto& [app, index] : (is_external ? context_.externals : context_.fleets).all()) {
      if (heartbeats_.settings_of(app).probe == Probe::none) continue;
      for (const auto& [id, server] : index.servers()) reviews_.add({app, id, is_external}, context_.now());
    }
  }
}

// An agent's changes are too many to look into each. A heartbeat may have a new address, and is unlisted until that is
// probed.
void Probes::notice(const Subject& subject) {
  const service::Server* server = find(subject);
  if (server == nullptr) {
    reviews_.remove(subject);
    sends_.remove(subject);
  } else if (!reviews_.contains(subject) || (subject.is_external && !server->in_rotation())) {
    reviews_.add(subject, context_.now());
  }
}

// kNever for a server that has gone, or whose app has no probes.
Time Probes::due_at(const Subject& subject) {
  const service::Server* server = find(subject);
  const ProbeResult last = server != nullptr ? heartbeats_.probe_result_of(subject.app, *server) : ProbeResult();
  if (last.state.empty()) return kNever;
  return last.at + (last.error.empty() ? kPeriod : kPeriodAfterFailure);
}

void Probes::review(const std::vector<Subject>& subjects) {
  const Time now = context_.now();
  for (const Subject& subject : subjects) {
    const Time due = due_at(subject);
    if (due == kNever) continue;
    reviews_.add(subject, due > now ? due : now + 10s);
    if (due <= now && instances_.leads(subject.app) && heartbeats_.probe_target(subject.app, *find(subject))) {
      sends_.add(subject, now);
    }
  }
}

void Probes::send_due(const std::vector<Subject>& subjects) {
  for (const Subject& subject : subjects) {
    if (due_at(subject) > context_.now() || !instances_.leads(subject.app)) continue;
    if (std::ranges::count(flights_, subject, &Flight::subject) > 0) continue;
    if (flights_.size() >= kAtOnce) {
      sends_.add(subject, Time());  // It keeps its place at the head, or silent servers could starve it.
    } else if (const auto target = heartbeats_.probe_target(subject.app, *find(subject))) {
      send(subject, *target);
    }
  }
}

void Probes::send(const Subject& subject, const HostPort& target) {
  constexpr size_t kRandomBytes = 16;
  const bool is_udp = heartbeats_.settings_of(subject.app).probe == Probe::udp_echo;
  const auto flight = flights_.emplace(flights_.end(), loop_);
  flight->subject = subject;
  flight->target = target;
  if (is_udp) flight->challenge = "DSCV1" + net::sha256(io::random_secret()).substr(0, kRandomBytes);
  // The first outcome stands: a server may hang up as soon as it has accepted.
  const auto end = [this, flight](const std::string& error) {
    if (std::exchange(flight->has_outcome, true)) return;
    flight->timer.after(0ms, [this, flight, error] { land(flight, error); });
  };
  flight->channel.emplace(loop_, is_udp ? net::Channel::Kind::udp : net::Channel::Kind::tcp, target,
                          net::Channel::Events{.opened =
                                                   [this, flight, is_udp, end] {
                                                     if (is_udp) return wait(flight);
                                                     end("");
                                                   },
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
    heartbeats_.save_probe_result(flight->subject.app, *server, flight->target, error);
  }
  flights_.erase(flight);
}

}  // namespace fleet::players
