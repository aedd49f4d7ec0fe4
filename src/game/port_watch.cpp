#include "game/port_watch.h"

#include <algorithm>

#include "io/log.h"

namespace fleet::game {

namespace {

using session::PortCheck;
using session::PortStatus;
using session::Server;

// We cannot know whether players use UDP or TCP, so a family counts only if each that is bound serves it.
bool serves(const std::vector<BoundSocket>& sockets, bool BoundSocket::* family) {
  return std::ranges::all_of(sockets, [&](const BoundSocket& one) {
    return std::ranges::any_of(sockets,
                               [&](const BoundSocket& other) { return other.is_udp == one.is_udp && other.*family; });
  });
}

}  // namespace

void PortWatch::update() {
  PortCheck next = PortCheck::never;
  access_.look([&](const Server& server) { next = server.next_port_look(); });
  if (next != PortCheck::now) return schedule(next);
  watching_since_ = scheduler_.now();
  look();
}

void PortWatch::look() {
  timer_.cancel();
  bool needs_owner = false;
  access_.look([&](const Server& server) { needs_owner = server.awaits_port() && server.setup().wraps_game; });
  const PortStatus sighting = observe_port(needs_owner);
  PortCheck next = PortCheck::never;
  std::optional<session::IpFamily> family;
  access_([&](Server& server) { server.saw_port(sighting); });
  access_.look([&](const Server& server) {
    next = server.next_port_look();
    family = server.family_needed();
  });
  redial_if_due(family);
  schedule(next);
}

PortStatus PortWatch::observe_port(bool needs_owner) {
  const auto sockets = port_.sockets();
  if (!sockets) {
    log::warn("this system shows no table of sockets, so the game is taken to have bound its port: mount /proc");
    return {.holder = PortStatus::Holder::game};
  }
  if (sockets->empty()) return {};
  if (needs_owner && port_.owner_of(*sockets) == PortOwner::Owner::stranger) {
    return {.holder = PortStatus::Holder::stranger};
  }
  const bool takes_v4 = serves(*sockets, &BoundSocket::takes_v4);
  const bool takes_v6 = serves(*sockets, &BoundSocket::takes_v6);
  if (!takes_v4 && !takes_v6) return {.holder = PortStatus::Holder::game};  // Each transport has its own family.
  return {.holder = PortStatus::Holder::game, .takes_v4 = takes_v4, .takes_v6 = takes_v6};
}

// The gap between looks grows with the wait, so a quick game is seen quickly and one that never binds costs little.
void PortWatch::schedule(PortCheck next) {
  if (next == PortCheck::never) {
    redial_at_ = kNever;
    return timer_.cancel();
  }
  const Time now = scheduler_.now();
  const Millis waited = now - watching_since_;
  const Millis gap =
      next == PortCheck::seldom ? std::clamp<Millis>(waited, 100ms, 60s) : std::clamp<Millis>(waited / 10, 20ms, 1s);
  if (now + gap < timer_.due()) timer_.after(gap, [this] { look(); });
}

void PortWatch::redial_if_due(std::optional<session::IpFamily> family) {
  const Time now = scheduler_.now();
  if (!family) {
    redial_at_ = kNever;
  } else if (redial_at_ == kNever) {
    redial_at_ = now + kFirstRedialDelay;
  } else if (now >= redial_at_) {
    redial_at_ = now + kRedialPeriod;
    redial_(*family);
  }
}

}  // namespace fleet::game
