#include "discovery/dialler.h"

#include "base/text.h"
#include "wire/reports.h"

namespace fleet::discovery {

Dialler::Dialler(Scheduler& scheduler, const Policy& policy, Events events, uint64_t seed)
    : scheduler_(scheduler),
      policy_(policy),
      events_(std::move(events)),
      random_(seed),
      backoff_(policy.first_wait, 30s),
      timer_(scheduler) {}

void Dialler::dial() {
  phase_ = Phase::dialling;
  open_requests_ = std::make_shared<std::set<std::string>>();
  events_.dial([this, attempt = std::weak_ptr(open_requests_)](Dialled outcome) {
    if (!attempt.expired()) dialled(std::move(outcome));
  });
}

void Dialler::dial_now() {
  if (phase_ == Phase::waiting && timer_.armed()) timer_.after(0ms, [this] { dial(); });
}

void Dialler::dialled(Dialled outcome) {
  if (outcome.socket) {
    socket_ = std::move(outcome.socket);
    return greet();
  }
  switch (outcome.status) {
    case 0: return redial("cannot reach Discovery: " + outcome.problem);
    case 401: return refused_token("Discovery does not know this token (401)");
    case 403: return redial(cat("this token lacks the ", policy_.role, " scope (403)"), policy_.bad_token_wait);
    case 426: return give_up(cat("Discovery does not speak protocol ", policy_.protocol, " (426)"));
    default: return redial(cat("Discovery answered ", outcome.status));
  }
}

void Dialler::refused_token(const std::string& problem) {
  policy_.bad_token_wait ? redial(problem, policy_.bad_token_wait) : give_up(problem);
}

void Dialler::greet() {
  phase_ = Phase::greeting;
  socket_->start({.message = [this](std::string_view text) { receive(text); },
                  .pulse =
                      [this](bool is_pong) {
                        if (is_pong) ponged();
                      },
                  .closed = [this](uint16_t code, const std::string& reason) { closed(code, reason); }});
  socket_->send(events_.hello().dump());
  timer_.after(kWelcomeTimeout, [this] {
    socket_->close(MessageSocket::normal, "welcome_timeout");
    redial("Discovery did not answer our hello");
  });
}

void Dialler::receive(std::string_view text) {
  const auto frame = wire::parse_frame(text);
  if (!frame) return events_.note({Level::warn, "ignoring a frame from Discovery: " + frame.error().message});
  const std::string& type = (*frame)["type"].text();
  if (!(*frame)["id"].is_null()) return answer(*frame);
  if (online()) return events_.notice(*frame);
  if (phase_ != Phase::greeting) return;
  if (type == "welcome") welcome(*frame);
  if (type == "hello_refused") {
    socket_->close(MessageSocket::normal, "");
    give_up(cat("Discovery refused this ", policy_.member, " (", (*frame)["reason"].text(),
                "): ", (*frame)["detail"].text()));
  }
}

void Dialler::welcome(const Json& frame) {
  phase_ = Phase::online;
  backoff_.reset();
  last_problem_.clear();
  events_.note({Level::info, "connected to Discovery"});
  timer_.every(policy_.ping_period, [this] {
    if (unanswered_pings_ > 0) return redial("Discovery did not answer a ping");
    ping();
  });
  events_.welcomed(frame);
}

void Dialler::answer(const Json& frame) {
  constexpr size_t kMaxOpenRequests = 1024;
  if (!open_requests_->insert(frame["id"].dump()).second) return;
  const Respond respond = [this, open = std::weak_ptr(open_requests_), id = frame["id"],
                           type = frame["type"].text()](const wire::Reply& reply) {
    if (open.expired() || open.lock()->erase(id.dump()) == 0) return;  // A reply belongs on the socket that asked.
    if (online() && events_.before_reply) events_.before_reply();
    const bool is_unknown = !policy_.names_unknown_requests && !reply && reply.error().code == "unsupported_request";
    Json whole = wire::reply_frame(id, type, reply);
    socket_->send((is_unknown ? whole.set("request", nullptr) : whole).dump());
  };
  if (phase_ == Phase::leaving) return respond(Error{cat("the ", policy_.role, " is stopping"), "shutting_down"});
  if (open_requests_->size() > kMaxOpenRequests) return respond(Error{"too many requests are open", "failed"});
  events_.request(frame, respond);
}

bool Dialler::has_room() const {
  constexpr size_t kBusyBytes = 16 << 10;
  return online() && queued_bytes() < kBusyBytes;
}

void Dialler::report(const Json& frame) {
  if (online()) socket_->send(frame.dump());
}

void Dialler::ping() {
  ++unanswered_pings_;
  socket_->ping();
}

void Dialler::ponged() {
  unanswered_pings_ = std::max(unanswered_pings_ - 1, 0);
  if (unanswered_pings_ == 0 && read_) std::exchange(read_, nullptr)();
}

void Dialler::when_read(Task read) {
  if (!online()) return read();
  read_ = std::move(read);
  ping();  // A report gets no reply, but the pong comes after it was read.
}

void Dialler::say_goodbye(const std::string& signal, Task gone) {
  gone_ = std::move(gone);
  if (!socket_) return hang_up();
  phase_ = Phase::leaving;
  socket_->send(Json{{"type", "shutdown"}, {"signal", Json::or_null(signal)}}.dump());
  ping();
  // Requests that crossed our shutdown arrive before the pong, and so get their refusal.
  read_ = [this, signal] {
    if (socket_) socket_->close(MessageSocket::normal, signal);
  };
  timer_.after(policy_.goodbye_timeout, [this] { hang_up(); });
}

void Dialler::closed(uint16_t code, const std::string& reason) {
  if (phase_ == Phase::leaving) return hang_up();
  if (reason == "agent_deleted") return give_up(cat("an operator removed this ", policy_.member, " from the fleet"));
  if (reason == "hello_refused") return give_up(cat("Discovery refused this ", policy_.member));
  if (reason == "node_connected") {
    return redial(cat("another ", policy_.role, " is connected with this ", policy_.member, " id"));
  }
  redial(cat("the link to Discovery closed (", code, reason.empty() ? "" : " ", reason, ")"));
}

void Dialler::hang_up() {
  if (events_.lost) events_.lost();
  phase_ = Phase::ended;
  socket_.reset();
  open_requests_.reset();
  timer_.cancel();
  unanswered_pings_ = 0;
  if (read_) std::exchange(read_, nullptr)();
  if (gone_) std::exchange(gone_, nullptr)();
}

void Dialler::redial(const std::string& problem, std::optional<Millis> wait) {
  const bool repeated = std::exchange(last_problem_, problem) == problem;
  events_.note(
      {repeated ? Level::debug : Level::warn, cat(problem, "; ", policy_.meanwhile, ", and we keep dialling")});
  hang_up();
  phase_ = Phase::waiting;
  // The jitter keeps a fleet that lost Discovery together from coming back together.
  timer_.after(wait ? *wait : std::max(backoff_.next() * random_.between(750, 1250) / 1000, policy_.least_wait),
               [this] { dial(); });
}

void Dialler::give_up(const std::string& problem) {
  events_.note({Level::error, cat(problem, "; ", policy_.meanwhile, ", but this ", policy_.role,
                                  " dials no more until it is restarted")});
  hang_up();
}

}  // namespace fleet::discovery
