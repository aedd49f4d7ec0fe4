// What the agent reports. Requests are in link_requests.cpp.

#include "discovery/link.h"

namespace fleet::discovery {

using session::Server;

namespace {

Dialler::Policy policy_toward(std::string_view peer) {
  Dialler::Policy policy = Link::kPolicy;
  policy.peer = peer;
  return policy;
}

}  // namespace

Link::Link(Scheduler& scheduler, Host host, uint64_t seed)
    : scheduler_(scheduler),
      host_(std::move(host)),
      dialler_(scheduler, policy_toward(host_.peer),
               {.dial = host_.dial,
                .note = host_.note,
                .hello = [this] { return hello(); },
                .welcomed = [this](const Json& frame) { welcome(frame); },
                .request = [this](const Json& frame, const Respond& respond) { answer(frame, respond); },
                .notice = host_.lease,
                // So that Discovery's index is right by the time its caller hears.
                .before_reply = [this] { send_status(); },
                .lost = host_.lost},
               seed),
      status_timer_(scheduler) {}

Json Link::hello() {
  wire::Hello hello{.agent_version = FLEET_VERSION, .can = wire::kOwnAbilities, .host = host_.description};
  host_.access([&](Server& server) {
    hello.instance_id = server.setup().instance_id;
    hello.server = server.setup().identity;
    hello.status = server.take_status().value_or(server.status());
  });
  for (const wire::Exit& exit : unsent_exits_) hello.exits.push(to_json(exit));
  exits_in_hello_ = unsent_exits_.size();
  return to_json(hello);
}

void Link::welcome(const Json& frame) {
  host_.access([&](Server& server) {
    const std::string& address = frame["observed_address"].text();
    if (!address.empty()) server.set_observed_address(address.substr(0, wire::kMaxLabelLength));
    server.retire(wire::read_retire(frame));
  });
  if (host_.configure) std::ignore = host_.configure(frame["agent_config"]);  // A refusal shows in the status.
  const std::vector<wire::Exit> exits = std::exchange(unsent_exits_, {});
  for (size_t i = exits_in_hello_; i < exits.size(); ++i) report_exit(exits[i]);
  send_status();
  if (host_.welcomed) host_.welcomed();
}

void Link::status_changed(bool urgent) {
  if (!online()) return;
  const Time now = scheduler_.now();
  Time due = urgent ? now + urgent_budget_.take(now) : status_sent_at_ + kCasualStatusGap;
  // Statuses replace one another, so none waits in line behind a slow reader.
  if (dialler_.queued_bytes() > wire::kMaxFrameToDiscovery) due = now + kCasualStatusGap;
  if (due <= now) return send_status();
  if (due < status_timer_.due()) status_timer_.at(due, [this, urgent] { status_changed(urgent); });
}

void Link::send_status() {
  status_timer_.cancel();
  std::optional<wire::Status> status;
  if (online()) host_.access([&](Server& server) { status = server.take_status(); });
  if (!status) return;
  status_sent_at_ = scheduler_.now();
  dialler_.report({{"type", "server_status"}, {"status", to_json(*status)}});
}

void Link::report_exit(const wire::Exit& exit) {
  if (online()) return dialler_.report(Json{{"type", "server_exited"}}.merge(to_json(exit)));
  unsent_exits_.push_back(exit);
  if (unsent_exits_.size() <= wire::kMaxOfflineExits) return;
  unsent_exits_.erase(unsent_exits_.begin());
  if (exits_in_hello_ > 0) --exits_in_hello_;
}

void Link::announce_drain(Task announced) {
  send_status();
  dialler_.when_read([announced = std::move(announced)](bool) { announced(); });
}

void Link::say_goodbye(const std::string& signal, Task gone) {
  send_status();
  dialler_.say_goodbye(signal, std::move(gone));
}

}  // namespace fleet::discovery
