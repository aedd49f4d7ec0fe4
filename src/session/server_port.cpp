// What a Server makes of its game's port: players are sent there only once the game listens, and only to an address
// of a family that it listens on.

#include "base/text.h"
#include "session/server.h"

namespace fleet::session {

using Holder = PortStatus::Holder;

void Server::set_observed_address(std::string address) {
  observed_family_.reset();
  if (address.find_first_not_of("0123456789.") == std::string::npos) observed_family_ = IpFamily::v4;
  if (address.find(':') != std::string::npos) observed_family_ = IpFamily::v6;
  observed_address_ = std::move(address);
}

void Server::saw_port(PortStatus sighting) {
  if (!supervisor_.running()) return;
  process_.port = sighting;
  process_.has_bound_port |= sighting.holder == Holder::game;
  process_.was_port_seen_while_ready |= health_.ready();
}

bool Server::awaits_port() const { return config_.awaits_port() && !process_.has_bound_port && !awaits_ready_call(); }

std::optional<IpFamily> Server::family_needed() const {
  if (!minds_family() || !observed_family_ || !process_.port || process_.port->takes(*observed_family_)) {
    return std::nullopt;
  }
  return observed_family_ == IpFamily::v4 ? IpFamily::v6 : IpFamily::v4;
}

PortCheck Server::next_port_look() const {
  if (!supervisor_.running()) return PortCheck::never;
  if (awaits_port()) return process_.port ? PortCheck::soon : PortCheck::now;
  if (!minds_family() || !health_.ready()) return PortCheck::never;
  if (family_needed()) return PortCheck::soon;
  if (process_.has_bound_port) return PortCheck::never;
  return process_.was_port_seen_while_ready ? PortCheck::seldom : PortCheck::now;
}

std::string Server::why_port_is_awaited() const {
  const bool is_taken = process_.port && process_.port->holder == Holder::stranger;
  return cat("waiting for the game to bind its port", is_taken ? ", which belongs to another process," : "",
             R"( or to call Ready(); if it does neither, set health.check to "process")");
}

std::string Server::why_unreachable() const {
  return cat("the game listens only on ", family_needed() == IpFamily::v4 ? "IPv4" : "IPv6",
             ", but players would be sent to ", observed_address_, ": give its agent or its node --address");
}

}  // namespace fleet::session
