// Staying connected, and reporting. Requests are in link_requests.cpp.

#include "discovery/link.h"

#include "base/text.h"

namespace fleet::discovery {

namespace {

constexpr size_t kBusyBytes = 16 << 10;

}  // namespace

using session::Server;

Link::Link(Scheduler& scheduler, Host host, uint64_t seed)
    : scheduler_(scheduler), host_(std::move(host)), random_(seed), phase_timer_(scheduler), status_timer_(scheduler) {}

void Link::dial() {
  phase_ = Phase::dialling;
  attempt_ = std::make_shared<bool>();
  host_.dial([this, attempt = std::weak_ptr(attempt_)](Dialled outcome) {
    if (!attempt.expired()) dialled(std::move(outcome));
  });
}

void Link::dial_now() {
  if (phase_ == Phase::waiting && phase_timer_.armed()) phase_timer_.after(0ms, [this] { dial(); });
}

void Link::dialled(Dialled outcome) {
  if (outcome.socket) {
    socket_ = std::move(outcome.socket);
    return greet();
  }
  switch (outcome.status) {
    case 0: return redial("cannot reach Discovery: " + outcome.problem);
    case 401: return redial("Discovery does not know this token (401)", kBadTokenWait);
    case 403: return redial("this token lacks the agent scope (403)", kBadTokenWait);
    case 426: return give_up(cat("Discovery does not speak protocol ", wire::kProtocolVersion, " (426)"));
    default: return redial(cat("Discovery answered ", outcome.status));
  }
}

void Link::greet() {
  phase_ = Phase::greeting;
  socket_->start({.message = [this](std::string_view text) { receive(text); },
                  .pulse =
                      [this](bool is_pong) {
                        if (is_pong) ponged();
                      },
                  .closed = [this](uint16_t code, const std::string& reason) { closed(code, reason); }});

  wire::Hello hello{.agent_version = FLEET_VERSION, .can = wire::kOwnAbilities, .host = host_.description};
  host_.access([&](Server& server) {
    hello.instance_id = server.setup().instance_id;
    hello.server = server.setup().identity;
    hello.status = server.take_status().value_or(server.status());
  });
  for (const wire::Exit& exit : unsent_exits_) hello.exits.push(to_json(exit));
  exits_in_hello_ = unsent_exits_.size();
  socket_->send(to_json(hello).dump());

  phase_timer_.after(kWelcomeTimeout, [this] {
    socket_->close(MessageSocket::normal, "welcome_timeout");
    redial("Discovery did not answer our hello");
  });
}

void Link::receive(std::string_view text) {
  const auto frame = wire::parse_frame(text);
  if (!frame) return host_.note({Level::warn, "ignoring a frame from Discovery: " + frame.error().message});
  const std::string& type = (*frame)["type"].text();
  if (phase_ == Phase::greeting) {
    if (type == "welcome") welcome(*frame);
    if (type == "hello_refused") {
      give_up(cat("Discovery refused this server (", (*frame)["reason"].text(), "): ", (*frame)["detail"].text()));
    }
  } else if (!(*frame)["id"].is_null()) {
    answer(*frame);
  } else if (online() && host_.lease) {
    host_.lease(*frame);
  }
}

void Link::welcome(const Json& frame) {
  phase_ = Phase::online;
  backoff_.reset();
  last_problem_.clear();
  host_.note({Level::info, "connected to Discovery"});
  phase_timer_.every(kPingPeriod, [this] {
    if (unanswered_pings_ > 0) return redial("Discovery did not answer a ping");
    ping();
  });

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
  if (socket_->queued_bytes() > wire::kMaxFrameToDiscovery) due = now + kCasualStatusGap;
  if (due <= now) return send_status();
  if (due < status_timer_.due()) status_timer_.at(due, [this, urgent] { status_changed(urgent); });
}

void Link::send_status() {
  status_timer_.cancel();
  std::optional<wire::Status> status;
  host_.access([&](Server& server) { status = server.take_status(); });
  if (!status) return;
  status_sent_at_ = scheduler_.now();
  socket_->send(Json{{"type", "server_status"}, {"status", to_json(*status)}}.dump());
}

void Link::report_exit(const wire::Exit& exit) {
  if (online()) return report(Json{{"type", "server_exited"}}.merge(to_json(exit)));
  unsent_exits_.push_back(exit);
  if (unsent_exits_.size() <= wire::kMaxOfflineExits) return;
  unsent_exits_.erase(unsent_exits_.begin());
  if (exits_in_hello_ > 0) --exits_in_hello_;
}

bool Link::has_room() const { return online() && socket_->queued_bytes() < kBusyBytes; }

void Link::report(const Json& frame) {
  if (online()) socket_->send(frame.dump());
}

void Link::ping() {
  ++unanswered_pings_;
  socket_->ping();
}

void Link::ponged() {
  unanswered_pings_ = std::max(unanswered_pings_ - 1, 0);
  if (unanswered_pings_ == 0 && announced_) std::exchange(announced_, nullptr)();
}

void Link::announce_drain(Task announced) {
  if (!online()) return announced();
  announced_ = std::move(announced);
  send_status();
  ping();  // A status gets no reply, but the pong comes after it was read.
}

void Link::say_goodbye(const std::string& signal, Task gone) {
  gone_ = std::move(gone);
  if (!socket_) return hang_up();
  if (online()) send_status();
  phase_ = Phase::leaving;
  status_timer_.cancel();
  socket_->send(Json{{"type", "shutdown"}, {"signal", Json::or_null(signal)}}.dump());
  ping();
  // Requests that crossed our shutdown arrive before the pong, and so get their refusal.
  announced_ = [this, signal] {
    if (socket_) socket_->close(MessageSocket::normal, signal);
  };
  phase_timer_.after(kGoodbyeTimeout, [this] { hang_up(); });
}

void Link::closed(uint16_t code, const std::string& reason) {
  if (phase_ == Phase::leaving) return hang_up();
  if (reason == "agent_deleted") return give_up("an operator removed this server from the fleet");
  if (reason == "hello_refused") return give_up("Discovery refused this server");
  if (reason == "node_connected") return redial("another agent is connected with this server id");
  redial(cat("the link to Discovery closed (", code, reason.empty() ? "" : " ", reason, ")"));
}

void Link::hang_up() {
  if (host_.lost) host_.lost();
  phase_ = Phase::ended;
  socket_.reset();
  attempt_.reset();
  phase_timer_.cancel();
  status_timer_.cancel();
  unanswered_pings_ = 0;
  if (announced_) std::exchange(announced_, nullptr)();
  if (gone_) std::exchange(gone_, nullptr)();
}

void Link::redial(const std::string& problem, std::optional<Millis> wait) {
  const bool repeated = std::exchange(last_problem_, problem) == problem;
  host_.note({repeated ? Level::debug : Level::warn, problem + "; the game runs on, and we keep dialling"});
  hang_up();
  phase_ = Phase::waiting;
  // The jitter keeps a fleet that lost Discovery together from coming back together.
  phase_timer_.after(wait ? *wait : backoff_.next() * random_.between(750, 1250) / 1000, [this] { dial(); });
}

void Link::give_up(const std::string& problem) {
  host_.note({Level::error, problem + "; the game runs on, but this agent dials no more until it is restarted"});
  hang_up();
}

}  // namespace fleet::discovery
